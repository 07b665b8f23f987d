"""Which lanes a worker polls next, and in which order. A lane is a queue, or the run requests among the large flows."""

import time
from collections import Counter
from collections.abc import Collection, Sequence

from flow_assembler.store.keys import LANES, LARGE_RUN, PARTS

RUNS = frozenset({"run", LARGE_RUN})
BACKGROUND = frozenset({LARGE_RUN, "large", "warmup"})

# Most jobs end sooner than this, and a slot that comes free serves run requests first. To listen for them meanwhile
# would cost each job two more calls to Redis.
SPARE_AFTER_SECONDS = 0.25

# A lane that has been passed over this often, and for this long, goes first once.
_PATIENCE_JOBS = 10
_PATIENCE_SECONDS = 2


def needs_spare(queues: Collection[str]) -> bool:
    """Whether other jobs can keep this worker's run requests waiting."""
    return "large" in queues or ("run" in queues and len(queues) > 1)


class QueueOrder:
    def __init__(self) -> None:
        self._passed_over: Counter[str] = Counter()
        self._since: dict[str, float] = {}
        self._are_slots_full = False
        self._filled_at = 0.0  # When a job last took a slot, as opposed to the spare.

    def to_poll(self, served: Collection[str], running: Collection[str], slots: int) -> list[str]:
        """`served` has the worker's queues, and `running` the lane of each job in progress.

        Background work never takes the last slot, so a save does not wait behind it. Run requests may also use one
        spare process beside the slots, so they wait for nothing but each other. A slot that finds no job may
        help another with a large flow, since it leaves that as soon as a job comes.
        """
        lanes = [lane for lane in LANES if ("large" if lane == LARGE_RUN else lane) in served]
        most_background = slots if BACKGROUND.issuperset(lanes) else max(slots - 1, 1)
        if _count(running, {LARGE_RUN}) >= most_background:
            lanes = [lane for lane in lanes if lane != LARGE_RUN]
        if _count(running, BACKGROUND) >= most_background:
            lanes = [lane for lane in lanes if lane in RUNS or lane not in BACKGROUND]
        self._are_slots_full = len(running) >= slots
        if self._are_slots_full:
            is_due = time.monotonic() - self._filled_at >= SPARE_AFTER_SECONDS
            lanes = [lane for lane in lanes if lane in RUNS and is_due and _count(running, {lane}) < slots]
        overdue = sorted(filter(self._is_overdue, lanes), key=self._since.__getitem__)
        helping = [PARTS] if PARTS in served and not self._are_slots_full else []
        return overdue + [lane for lane in lanes if lane not in overdue] + helping

    def note_delivery(self, polled: Sequence[str], lane: str) -> None:
        """The lanes ahead of this one were empty. Those behind it were passed over."""
        if not self._are_slots_full:
            self._filled_at = time.monotonic()
        cut = polled.index(lane) + 1
        for name in polled[:cut]:
            self._passed_over[name] = 0
            self._since.pop(name, None)
        for name in polled[cut:]:
            self._passed_over[name] += 1
            self._since.setdefault(name, time.monotonic())

    def _is_overdue(self, lane: str) -> bool:
        return self._passed_over[lane] >= _PATIENCE_JOBS and time.monotonic() - self._since[lane] >= _PATIENCE_SECONDS


def _count(running: Collection[str], lanes: Collection[str]) -> int:
    return sum(lane in lanes for lane in running)
