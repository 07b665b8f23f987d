"""Which queues a worker polls next, and in which order."""

import time
from collections import Counter
from collections.abc import Collection, Sequence

from flow_assembler.store.keys import QUEUES

BACKGROUND = frozenset({"large", "warmup"})

# A queue that has been passed over this often, and for this long, goes first once.
_PATIENCE_JOBS = 10
_PATIENCE_SECONDS = 2


class QueueOrder:
    def __init__(self) -> None:
        self._passed_over: Counter[str] = Counter()
        self._since: dict[str, float] = {}

    def to_poll(self, served: Collection[str], running: Collection[str], slots: int) -> list[str]:
        """`running` has the queue of each job in progress.

        Background work never takes the last slot, so a run request does not wait behind it.
        """
        queues: list[str] = [queue for queue in QUEUES if queue in served]
        urgent = [queue for queue in queues if queue not in BACKGROUND]
        if urgent and sum(queue in BACKGROUND for queue in running) >= max(slots - 1, 1):
            queues = urgent
        overdue = sorted(filter(self._is_overdue, queues), key=self._since.__getitem__)
        return overdue + [queue for queue in queues if queue not in overdue]

    def note_delivery(self, polled: Sequence[str], queue: str) -> None:
        """The queues ahead of this one were empty. Those behind it were passed over."""
        cut = polled.index(queue) + 1
        for name in polled[:cut]:
            self._passed_over[name] = 0
            self._since.pop(name, None)
        for name in polled[cut:]:
            self._passed_over[name] += 1
            self._since.setdefault(name, time.monotonic())

    def _is_overdue(self, queue: str) -> bool:
        return self._passed_over[queue] >= _PATIENCE_JOBS and time.monotonic() - self._since[queue] >= _PATIENCE_SECONDS
