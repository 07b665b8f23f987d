"""A source within an entry. Most flows hold the same few, so each is a frame that a process packs or reads once."""

import threading

import zstandard
from cachetools import LRUCache, cached

from flow_assembler.store.cache import frames

_LEVEL = 9
_REMEMBERED_CHARACTERS = 4_000_000
_SMALLEST_CHARGE = 1_000


def pack(text: str) -> bytes:
    return _packed(text)[1]


@cached(LRUCache(_REMEMBERED_CHARACTERS, lambda pair: pair[0] + _SMALLEST_CHARGE), key=str, lock=threading.Lock())
def _packed(text: str) -> tuple[int, bytes]:
    return len(text), zstandard.compress(text.encode(), _LEVEL)


@cached(LRUCache(_REMEMBERED_CHARACTERS, lambda text: len(text) + _SMALLEST_CHARGE), key=bytes, lock=threading.Lock())
def unpack(frame: bytes) -> str:
    """Raises `ValueError` if it is damaged."""
    return frames.content(frame).decode()
