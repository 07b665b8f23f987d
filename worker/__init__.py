"""The Celery app and what runs beside it: upkeep, probes, the private Redis and the command line."""
