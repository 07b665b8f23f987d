"""A component's code, with the SHA-256 that it is cached and trusted by."""

import hashlib
from typing import NamedTuple


class Source(NamedTuple):
    sha256: str
    text: str

    @classmethod
    def of(cls, text: str) -> "Source":
        return cls(hashlib.sha256(text.encode()).hexdigest(), text)
