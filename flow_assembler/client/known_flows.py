"""The hash and the name of each flow whose bytes one client has seen, so that it need not parse them again."""

import hashlib
import threading
from typing import NamedTuple

from cachetools import LRUCache

from flow_assembler.flows.canonical import canonicalize
from flow_assembler.settings import Settings

_MOST_BYTES = 8 * 1024 * 1024
_BYTES_A_FLOW = 512


class Identity(NamedTuple):
    hash: str
    name: str | None


class KnownFlows:
    """Safe to share between threads. It holds nothing of an outcome, and no value of a flow."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._identities: LRUCache[tuple[str, bytes], Identity] = LRUCache(_MOST_BYTES, _size)

    def identify(self, tenant: str, payload: bytes) -> Identity:
        """Raises `FlowError` for input that is no flow."""
        key = tenant, hashlib.sha256(payload).digest()
        with self._lock:
            identity = self._identities.get(key)
        if identity is None:
            canonical = canonicalize(payload, self._settings)
            identity = Identity(canonical.hash, canonical.name)
            if _size(identity) <= _MOST_BYTES:
                with self._lock:
                    self._identities[key] = identity
        return identity


def _size(identity: Identity) -> int:
    return _BYTES_A_FLOW + len(identity.name or "")
