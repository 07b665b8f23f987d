"""Keeps a delivery with its consumer during a long run."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from flow_assembler.model.errors import ArgumentError, UnavailableError
from flow_assembler.store.redis.operations import Deadline

_SHORTEST_INTERVAL_SECONDS = 0.05


class Extension:
    """Extends from a thread, so that a component that blocks the event loop does not cost the consumer its event.

    The thread dies with the process, and another consumer then takes the event over.
    """

    def __init__(self, extend: Callable[[], bool], claim_after: float, at_most: float | None) -> None:
        if at_most is not None and not (isinstance(at_most, int | float) and at_most >= 0):
            raise ArgumentError("`at_most` must be a number of seconds, or None for no limit.")
        self._extend, self._at_most = extend, at_most
        self._interval = max(claim_after / 4, _SHORTEST_INTERVAL_SECONDS)
        self.is_lost = False  # The event has ceased to be this consumer's.

    def __enter__(self) -> Self:
        self._ended = threading.Event()
        threading.Thread(target=self._keep, args=[self._ended], name="delivery", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ended.set()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, *_: object) -> None:
        self.__exit__()

    def _keep(self, ended: threading.Event) -> None:
        deadline = Deadline(self._at_most)
        while not (ended.is_set() or self.is_lost or deadline.has_passed):
            with suppress(UnavailableError):
                self.is_lost = not self._extend() and not ended.is_set()
            ended.wait(self._interval)
