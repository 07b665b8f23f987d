"""How any number of calls share a bounded number of connections."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from flow_assembler.model.errors import UnavailableError
from flow_assembler.settings import Settings
from flow_assembler.store import scripts
from flow_assembler.store.operations import Operation, Pause, Send, ask

# Calls that block in Redis have connections of their own, so that they never hold up a quick one.
Lane = Literal["calls", "waiters", "readers"]
_BLOCKING: dict[object, Lane] = {"BLMOVE": "waiters", "BLPOP": "readers", "XREAD": "readers", "XREADGROUP": "readers"}

LONGEST_WATCH_SECONDS = 10
_SHORTEST_POLL_SECONDS = 0.01
_POLL_SECONDS_FOR_A_KEY = 0.0001


def lane_of(request: Send) -> Lane:
    return _BLOCKING.get(request.commands[0][0], "calls")


def lane_sizes(settings: Settings) -> dict[Lane, int]:
    quarter = settings.redis_max_connections // 4
    return {"calls": settings.redis_max_connections - 2 * quarter, "waiters": quarter, "readers": quarter}


class FairSemaphore:
    """First come, first served. A busy thread would take a `threading.Semaphore` back before a sleeper wakes."""

    def __init__(self, size: int) -> None:
        self._free, self._lock = size, threading.Lock()
        self._queue = deque[threading.Event]()

    def acquire(self, *, blocking: bool = True) -> bool:
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            if not blocking:
                return False
            self._queue.append(turn := threading.Event())
        try:
            return turn.wait()
        except BaseException:
            with self._lock:
                if not turn.is_set():
                    self._queue.remove(turn)
                    raise
            self.release()
            raise

    def release(self) -> None:
        with self._lock:
            if self._queue:
                self._queue.popleft().set()
            else:
                self._free += 1


class Watchlist:
    """The waiters for whom no connection is left. One poll looks for all their keys.

    Redis has no command that blocks on many lists and leaves them as they are.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._keys: dict[Callable[[], None], object] = {}
        self._is_polling, self._lock = False, threading.Lock()

    @property
    def is_empty(self) -> bool:
        return not self._keys

    @contextmanager
    def watching(
        self, key: object, wake: Callable[[], None], start: Callable[[Operation[None]], None]
    ) -> Iterator[None]:
        """`wake` is called once the key exists. `start` runs an operation in the background."""
        try:
            with self._lock:
                self._keys[wake] = key
                if not self._is_polling:
                    start(self._poll())
                    self._is_polling = True
            yield
        finally:
            with self._lock:
                self._keys.pop(wake, None)

    def _poll(self) -> Operation[None]:
        try:
            while watched := self._watched():
                with suppress(UnavailableError):  # Each waiter finds that out for itself, when its time is up.
                    found = yield from ask(scripts.EXISTING(self._settings, keys=[key for _, key in watched]))
                    for wake, _ in (watched[position - 1] for position in found):
                        wake()
                yield Pause(max(_SHORTEST_POLL_SECONDS, _POLL_SECONDS_FOR_A_KEY * len(watched)))
        except BaseException:
            self._is_polling = False
            raise

    def _watched(self) -> list[tuple[Callable[[], None], object]]:
        with self._lock:
            self._is_polling = bool(self._keys)
            return list(self._keys.items())
