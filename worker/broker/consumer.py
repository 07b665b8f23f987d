"""Celery's consumer, made to come back as soon as Redis does."""

from typing import Any

from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown

_RETRY_SECONDS = 0.25


class EagerConsumer(Consumer):
    def ensure_connected(self, conn: Any) -> Any:
        """Celery would back off to 30 s, and log each try. The upkeep logs the outage once."""
        conn.ensure_connection(interval_start=_RETRY_SECONDS, interval_step=0, callback=maybe_shutdown)
        self.first_connection_attempt = False
        return conn
