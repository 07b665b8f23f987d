"""Celery's consumer, made to keep to our keys, and to come back as soon as Redis does."""

import logging
from typing import Any

from celery.exceptions import WorkerShutdown
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown

from flow_assembler.store.redis import faults
from worker.exit_status import exit_status

logger = logging.getLogger(__name__)

_RETRY_SECONDS = 0.25


class EagerConsumer(Consumer):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # These use keys and channels outside our prefix. Heartbeats stay for whoever has asked for Celery's events.
        kwargs |= {"without_mingle": True, "without_gossip": True}
        if not kwargs.get("task_events"):
            kwargs["without_heartbeat"] = True
        super().__init__(*args, **kwargs)

    def ensure_connected(self, conn: Any) -> Any:
        """Celery would back off to 30 s, and log each try. The upkeep logs the outage once."""
        conn.ensure_connection(interval_start=_RETRY_SECONDS, interval_step=0, callback=maybe_shutdown)
        self.first_connection_attempt = False
        return conn

    def on_connection_error_after_connected(self, exc: Exception) -> None:
        """Gives up if Redis forbids reading the queues: the worker would look well, and never take a job."""
        fault = faults.translate(exc, self.app.conf.broker_transport_options["settings"])
        if getattr(fault, "reply_code", None) == "NOPERM":
            logger.error("%s", fault, extra={"action": "worker_refused", "code": fault.code})
            raise WorkerShutdown(exit_status(fault))
        super().on_connection_error_after_connected(exc)
