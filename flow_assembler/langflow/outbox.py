"""Holds saves while a thread submits them, so that no request of Langflow's waits for Redis."""

import atexit
import logging
import os
import threading
import time
from collections import deque
from typing import NamedTuple
from uuid import uuid4

from flow_assembler.model.errors import FlowAssemblerError, UnavailableError
from flow_assembler.settings import MIB, Settings
from flow_assembler.store import jobs
from flow_assembler.store.connections import Connection
from flow_assembler.store.operations import Deadline

_log = logging.getLogger("flow_assembler.langflow")

_MOST_BYTES = 64 * MIB
_RETRY_PAUSE_SECONDS = 0.5
_GRACE_AT_EXIT_SECONDS = 2


class Save(NamedTuple):
    flow_id: str
    owner: str
    revision: int | None
    payload: bytes


class Outbox:
    _sender: threading.Thread | None

    def __init__(self, settings: Settings) -> None:
        self._settings, self._connection = settings, Connection(settings, patience=0)
        self._reset()
        # Langflow's web workers are forked after plugins load, and a fork keeps no thread.
        os.register_at_fork(after_in_child=self._reset)
        atexit.register(self.drain, _GRACE_AT_EXIT_SECONDS)

    def put(self, save: Save) -> None:
        with self._changed:
            while self._waiting and self._bytes + len(save.payload) > _MOST_BYTES:
                _give_up(self._take()[0], "too many saves are waiting for Redis.")
            self._waiting.append((save, Deadline(self._settings.plugin_retry_seconds)))
            self._bytes += len(save.payload)
            self._changed.notify_all()
            if not self._sender:
                self._sender = threading.Thread(target=self._send_all, name="flow-assembler", daemon=True)
                self._sender.start()

    def drain(self, timeout: float) -> bool:
        """Whether every save has been submitted or given up within that time."""
        with self._changed:
            return self._changed.wait_for(lambda: not (self._waiting or self._is_sending), timeout)

    def _reset(self) -> None:
        self._changed = threading.Condition()
        self._waiting = deque[tuple[Save, Deadline]]()
        self._bytes = 0
        self._is_sending = False
        self._sender = None

    def _take(self) -> tuple[Save, Deadline]:
        save, deadline = self._waiting.popleft()
        self._bytes -= len(save.payload)
        return save, deadline

    def _send_all(self) -> None:
        while True:
            with self._changed:
                self._is_sending = False
                self._changed.notify_all()
                self._changed.wait_for(lambda: self._waiting)
                save, deadline = self._take()
                self._is_sending = True
            self._send(save, deadline)

    def _send(self, save: Save, deadline: Deadline) -> None:
        job_id = uuid4().hex
        while True:
            job = jobs.submit(
                self._settings, save.payload, save.owner, flow_id=save.flow_id, revision=save.revision, job_id=job_id
            )
            try:
                self._connection.run(job)
                return
            except FlowAssemblerError as error:
                if deadline.has_passed or not isinstance(error, UnavailableError):
                    _give_up(save, f"{error.code}: {error}")
                    return
            time.sleep(_RETRY_PAUSE_SECONDS)


def _give_up(save: Save, cause: str) -> None:
    # Langflow shows nothing below ERROR unless it is told to.
    _log.error("flow-assembler did not submit flow %s: %s `warm --langflow-url` catches up.", save.flow_id, cause)
