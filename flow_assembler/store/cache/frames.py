"""How the cache stores a value: a line of JSON and any other bytes, in one Zstandard frame with a checksum."""

import threading
from typing import Any

import orjson
import zstandard

from flow_assembler.model.base import to_json


class _Contexts(threading.local):
    """To make one takes as long as a small frame does."""

    def __init__(self) -> None:
        self.quick, self.tight = (zstandard.ZstdCompressor(level, write_checksum=True) for level in (1, 3))
        self.decompress = zstandard.ZstdDecompressor().decompress


_zstandard = _Contexts()


def pack(value: object, rest: bytes = b"", *, quickly: bool = False) -> bytes:
    """`quickly` takes half the time, and an eighth more room."""
    return (_zstandard.quick if quickly else _zstandard.tight).compress(b"\n".join([to_json(value), rest]))


def unpack(frame: bytes) -> Any:
    return orjson.loads(split(frame)[0])


def split(frame: bytes) -> tuple[bytes, bytes]:
    """The line and the rest. Raises `ValueError` if it is damaged."""
    try:
        data = _zstandard.decompress(frame)
    except (zstandard.ZstdError, MemoryError):  # The latter for a size that is damaged.
        raise ValueError from None
    line, _, rest = data.partition(b"\n")
    return line, rest
