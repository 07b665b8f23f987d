"""How the cache stores a value: a line of JSON and any other bytes, in one Zstandard frame with a checksum."""

import threading
from typing import Any

import orjson
import zstandard

from flow_assembler.model.base import to_json


class _Contexts(threading.local):
    """To make one takes as long as a small frame does."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(1, write_checksum=True).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


_zstandard = _Contexts()


def pack(value: object, rest: bytes = b"") -> bytes:
    return _zstandard.compress(b"\n".join([to_json(value), rest]))


def unpack(frame: bytes) -> Any:
    return orjson.loads(split(frame)[0])


def split(frame: bytes) -> tuple[bytes, bytes]:
    """The line and the rest."""
    line, _, rest = content(frame).partition(b"\n")
    return line, rest


def content(frame: bytes) -> bytes:
    """Raises `ValueError` if it is damaged."""
    try:
        return _zstandard.decompress(frame)
    except (zstandard.ZstdError, MemoryError):  # The latter for a size that is damaged.
        raise ValueError from None
