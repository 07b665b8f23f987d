"""The Celery tasks. They join the store and the pipeline; the worker gives them a `Slot` to run in."""
