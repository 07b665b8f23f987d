"""Celery's app, its transport and boot steps, and the services that run beside its consumer."""
