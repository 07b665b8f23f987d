"""Keeps the running job's lease alive, from a thread that dies with the process that does the work."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from flow_assembler.model.errors import UnavailableError
from flow_assembler.store.jobs import work
from flow_assembler.store.redis.connections import Connection


class LeaseKeeper:
    def __init__(self, connection: Connection, on_beat: Callable[[], None]) -> None:
        self._connection, self._on_beat = connection, on_beat
        self._job: work.Job | None = None
        self._lost: work.Job | None = None
        threading.Thread(target=self._keep, name="lease", daemon=True).start()

    @contextmanager
    def holding(self, job: work.Job) -> Iterator[None]:
        self._job = job
        try:
            yield
        finally:
            self._job = None

    def has_lost_job(self) -> bool:
        """The running job was cancelled, or is another slot's now."""
        return self._lost is not None and self._lost is self._job

    def _keep(self) -> None:
        settings = self._connection.settings
        while True:
            time.sleep(min(settings.lease_seconds, settings.stall_seconds) / 5)
            if job := self._job:
                self._on_beat()
                with suppress(UnavailableError):
                    self._lost = None if self._connection.run(work.renew(settings, job)) else job
