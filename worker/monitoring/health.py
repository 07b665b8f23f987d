"""Whether the worker is still consuming, which is more than whether its process exists."""

import time

from billiard.sharedctypes import RawValue


class Health:
    def __init__(self, stall_seconds: float) -> None:
        self._stall_seconds = stall_seconds
        self._last_progress = RawValue("d", time.monotonic())  # Shared with the pool processes, forked or spawned.
        self.slots = 1
        self.has_started = False  # It has polled its queues once.
        self.is_stopping = False
        self.has_redis = False
        self.failovers = 0  # How often the upkeep has found another primary.
        self.has_fork_server = False

    def note_progress(self) -> None:
        """A poll of the queues has come back, or a running job has renewed its lease."""
        self._last_progress.value = time.monotonic()
        self.has_started = True

    def note_redis(self, *, answers: bool) -> None:
        # No restart mends an outage of Redis, so that time does not count as a stall.
        if not (answers and self.has_redis):
            self._last_progress.value = time.monotonic()
        self.has_redis = answers

    def why_not_live(self) -> str | None:
        silence = time.monotonic() - self._last_progress.value
        if self.has_started and silence > self._stall_seconds:
            return f"no poll of the queues and no running job for {silence:.0f} s"
        return None

    def why_not_ready(self) -> str | None:
        faults = {
            "stopping": self.is_stopping,
            "Redis does not answer": not self.has_redis,
            "the process for component code is not up": not self.has_fork_server,
            "starting": not self.has_started,
        }
        return self.why_not_live() or next((fault for fault, holds in faults.items() if holds), None)
