"""Holds changes while a thread passes them on, so that no request of Langflow's waits for Redis."""

import threading
import time
from collections.abc import Callable
from typing import NamedTuple
from uuid import uuid4

from flow_assembler.langflow.listener import Change
from flow_assembler.langflow.log import cause_of, log
from flow_assembler.model.errors import UnavailableError
from flow_assembler.store.redis.operations import Deadline

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 4


class _Attempt(NamedTuple):
    job_id: str
    deadline: Deadline
    due: float = 0
    pause: float = _FIRST_PAUSE_SECONDS  # Before the next one.

    def postponed(self) -> "_Attempt":
        return self._replace(due=time.monotonic() + self.pause, pause=min(2 * self.pause, _LONGEST_PAUSE_SECONDS))


class Outbox:
    """A change that is refused steps aside until its next try, since the cause may concern its tenant alone."""

    def __init__(
        self, send: Callable[[Change, str], object], retry_seconds: float, on_loss: Callable[[], None]
    ) -> None:
        """`send` gets one job id for all tries at a change, so that a lost reply does not double the job."""
        self._send, self._retry_seconds, self._on_loss = send, retry_seconds, on_loss
        self._changed = threading.Condition()
        self._waiting: dict[Change, _Attempt] = {}  # A row waits once, however often it changes.
        self._sending: Change | None = None
        threading.Thread(target=self._send_all, name="flow-assembler-outbox", daemon=True).start()

    def put(self, change: Change) -> None:
        with self._changed:
            self._waiting[change] = _Attempt(uuid4().hex, Deadline(self._retry_seconds))
            self._changed.notify_all()

    def holds(self, change: Change) -> bool:
        with self._changed:
            return change == self._sending or change in self._waiting

    def drain(self, timeout: float) -> bool:
        """Whether every change has been passed on or given up within that time."""
        with self._changed:
            return self._changed.wait_for(lambda: not (self._waiting or self._sending), timeout)

    def _send_all(self) -> None:
        while True:
            change, attempt = self._take_next()
            try:
                self._send(change, attempt.job_id)
            except BaseException as error:
                if isinstance(error, UnavailableError) and not attempt.deadline.has_passed:
                    with self._changed:
                        self._waiting.setdefault(change, attempt.postponed())
                else:
                    message = "flow-assembler did not submit %s %s. %s The next reconciling catches up."
                    log.error(message, change.table, change.id, cause_of(error))
                    self._on_loss()

    def _take_next(self) -> tuple[Change, _Attempt]:
        with self._changed:
            self._sending = None
            self._changed.notify_all()
            while True:
                now = time.monotonic()
                if change := next((each for each, attempt in self._waiting.items() if attempt.due <= now), None):
                    self._sending = change
                    return change, self._waiting.pop(change)
                self._changed.wait(min((attempt.due - now for attempt in self._waiting.values()), default=None))
