"""A component's code, with the SHA-256 that it is cached and trusted by."""

import hashlib
from functools import lru_cache
from typing import NamedTuple

# With the cache's size, this holds at most 25 million characters. Flows of shipped components fill a tenth of that.
_LONGEST_REMEMBERED = 100_000


class Source(NamedTuple):
    sha256: str
    text: str

    @classmethod
    def of(cls, text: str) -> "Source":
        return cls((_remembered_digest if len(text) <= _LONGEST_REMEMBERED else _digest)(text), text)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


# Most flows hold the same few sources, and to look one up takes a fifth of the time that its digest does.
_remembered_digest = lru_cache(maxsize=256)(_digest)
