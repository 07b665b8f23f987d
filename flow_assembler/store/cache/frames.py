"""How the cache stores a value: its JSON in one Zstandard frame, with a checksum."""

from typing import Any

import orjson
import zstandard

from flow_assembler.model.base import to_json

_LEVEL = 3


def pack(value: object) -> bytes:
    return zstandard.ZstdCompressor(_LEVEL, write_checksum=True).compress(to_json(value))


def unpack(frame: bytes) -> Any:
    """Raises `ValueError` if it is damaged."""
    try:
        return orjson.loads(zstandard.decompress(frame))
    except (zstandard.ZstdError, MemoryError):  # The latter for a size that is damaged.
        raise ValueError from None
