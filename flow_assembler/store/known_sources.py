"""The sources that one client has fetched and checked. They are named by their digests, so none can go out of date."""

import threading
from collections.abc import Iterable, Mapping

from cachetools import LRUCache

_MOST_CHARACTERS = 16 * 1024 * 1024
_OVERHEAD = 256


class KnownSources:
    """Safe to share between threads. It holds only text, which no caller can alter, and each tenant's apart."""

    def __init__(self) -> None:
        self._texts: LRUCache[tuple[str, str], str] = LRUCache(_MOST_CHARACTERS, _size)
        self._lock = threading.Lock()

    def recall(self, tenant: str, digests: Iterable[str]) -> dict[str, str]:
        with self._lock:
            return {digest: text for digest in digests if (text := self._texts.get((tenant, digest))) is not None}

    def remember(self, tenant: str, sources: Mapping[str, str]) -> None:
        with self._lock:
            for digest, text in sources.items():
                if _size(text) <= _MOST_CHARACTERS:
                    self._texts[tenant, digest] = text


def _size(text: str) -> int:
    return len(text) + _OVERHEAD
