"""Holds changes while a thread passes them on, so that no request of Langflow's waits for Redis."""

import threading
import time
from collections.abc import Callable
from uuid import uuid4

from flow_assembler.langflow.listener import Change
from flow_assembler.langflow.log import cause_of, log
from flow_assembler.model.errors import UnavailableError
from flow_assembler.store.operations import Deadline

_RETRY_PAUSE_SECONDS = 0.5


class Outbox:
    def __init__(
        self, send: Callable[[Change, str], object], retry_seconds: float, on_loss: Callable[[], None]
    ) -> None:
        """`send` gets one job id for all tries at a change, so that a lost reply does not double the job."""
        self._send, self._retry_seconds, self._on_loss = send, retry_seconds, on_loss
        self._changed = threading.Condition()
        self._waiting: dict[Change, Deadline] = {}  # A row waits once, however often it changes.
        self._sending: Change | None = None
        threading.Thread(target=self._send_all, name="flow-assembler-outbox", daemon=True).start()

    def put(self, change: Change) -> None:
        with self._changed:
            self._waiting[change] = Deadline(self._retry_seconds)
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
            with self._changed:
                self._sending = None
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting)
                change = self._sending = next(iter(self._waiting))
                deadline = self._waiting.pop(change)
            try:
                self._keep_trying(change, deadline)
            except BaseException as error:
                message = "flow-assembler did not submit %s %s. %s The next reconciling catches up."
                log.error(message, change.table, change.id, cause_of(error))
                self._on_loss()

    def _keep_trying(self, change: Change, deadline: Deadline) -> None:
        job_id = uuid4().hex
        while True:
            try:
                self._send(change, job_id)
                return
            except UnavailableError:
                if deadline.has_passed:
                    raise
            time.sleep(_RETRY_PAUSE_SECONDS)
