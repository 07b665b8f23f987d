"""`celery -A worker` looks for the app here."""

from worker.broker.app import app

__all__ = ["app"]
