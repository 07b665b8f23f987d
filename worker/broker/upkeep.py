"""What every worker does beside its jobs, so that no other service is needed: beat, sweep and tidy."""

import logging
import threading
from contextlib import suppress

from flow_assembler.catalog.setup import setup_of
from flow_assembler.model.errors import UnavailableError
from flow_assembler.runtime.releases import installed_release
from flow_assembler.store import setups, status, workers
from flow_assembler.store.events import streams
from flow_assembler.store.jobs import work
from flow_assembler.store.redis.address import Node
from flow_assembler.store.redis.connections import Connection
from flow_assembler.store.redis.operations import Deadline
from worker.monitoring.health import Health
from worker.monitoring.metrics import Metrics

logger = logging.getLogger(__name__)

_INTERVAL_SECONDS = 1
_LONGEST_TENDING_INTERVAL_SECONDS = 10


class Upkeep:
    def __init__(self, connection: Connection, worker: workers.Worker, health: Health, metrics: Metrics) -> None:
        self._connection, self._worker, self._health, self._metrics = connection, worker, health, metrics
        self._setup = setup_of(connection.settings, installed_release())
        self._since: str | None = None
        self._primary: Node | None = None
        self._next_tending = Deadline(0)
        self._last_fault: str | None = None
        self._stopped = threading.Event()
        self._lock = threading.Lock()  # No beat may follow the farewell.

    def run_for_ever(self) -> None:
        while not self._stopped.is_set():
            try:
                self.run_once()
            except Exception:
                logger.exception("Upkeep raised, and goes on.", extra={"action": "upkeep_raised"})
            self._stopped.wait(min(_INTERVAL_SECONDS, self._connection.settings.lease_seconds / 3))

    def run_once(self) -> UnavailableError | None:
        """Returns what Redis did wrong, if anything."""
        try:
            with self._lock:
                if not self._stopped.is_set():
                    self._beat()
            self._sweep()
            self._connection.run(work.tidy(self._connection.settings, unless_within=_INTERVAL_SECONDS / 2))
            if self._next_tending.has_passed:
                self._tend_groups()
        except UnavailableError as error:
            self._note(error)
            return error
        self._note(None)
        return None

    def stop(self) -> None:
        with self._lock, suppress(UnavailableError):
            self._stopped.set()
            self._connection.run(workers.leave(self._connection.settings, self._worker.name))

    def _beat(self) -> None:
        worker = self._worker.model_copy(update={"is_ready": self._health.why_not_ready() is None})
        is_first = self._since is None
        self._since = self._connection.run(workers.beat(self._connection.settings, worker, self._since))
        self._connection.run(setups.publish(self._connection.settings, self._setup, worker.environment))
        self._health.failovers += self._primary not in (None, self._connection.primary)
        self._primary = self._connection.primary
        if is_first and self._connection.settings.redis_url:
            with suppress(UnavailableError):  # An ACL may forbid INFO.
                for warning in self._connection.run(status.read_server()).warnings:
                    logger.warning("Redis: %s", warning, extra={"action": "redis_unsafe"})

    def _sweep(self) -> None:
        for job_id in self._connection.run(work.sweep(self._connection.settings)):
            self._metrics.requeued.inc()
            logger.warning("A lost job was enqueued again.", extra={"action": "job_requeued", "job_id": job_id})
        for ended in self._connection.run(workers.take_news(self._connection.settings)):
            self._metrics.jobs_ended_in_redis(*ended)

    def _tend_groups(self) -> None:
        settings = self._connection.settings
        self._next_tending = Deadline(min(_LONGEST_TENDING_INTERVAL_SECONDS, settings.group_idle_seconds / 4))
        for stream, group in self._connection.run(streams.tend_groups(settings)):
            context = {"action": "group_dropped", "stream": stream, "group": group}
            logger.warning(
                "Dropped a consumer group that was idle for %d s.", settings.group_idle_seconds, extra=context
            )

    def _note(self, error: UnavailableError | None) -> None:
        self._health.note_redis(answers=error is None)
        if error and error.code != self._last_fault:
            logger.warning("%s", error, extra={"action": "redis_lost", "code": error.code})
        elif self._last_fault and not error:
            logger.info("Redis answers again.", extra={"action": "redis_back"})
        self._last_fault = error.code if error else None
