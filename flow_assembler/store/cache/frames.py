"""How the cache stores a value: a line of JSON and any other bytes, in one Zstandard frame with a checksum."""

from typing import Any

import orjson
import zstandard

from flow_assembler.model.base import to_json

_LEVEL = 3


def pack(value: object, rest: bytes = b"") -> bytes:
    return zstandard.ZstdCompressor(_LEVEL, write_checksum=True).compress(b"\n".join([to_json(value), rest]))


def unpack(frame: bytes) -> Any:
    return unpack_with_rest(frame)[0]


def unpack_with_rest(frame: bytes) -> tuple[Any, memoryview]:
    """Raises `ValueError` if it is damaged."""
    try:
        data = zstandard.decompress(frame)
    except (zstandard.ZstdError, MemoryError):  # The latter for a size that is damaged.
        raise ValueError from None
    view, end = memoryview(data), data.index(b"\n")
    return orjson.loads(view[:end]), view[end + 1 :]
