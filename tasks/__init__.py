"""The Celery task. It joins the store and the pipeline; the worker gives it a `Slot` to run in."""
