"""The tasks. Their messages only say that there is work; all else is in Redis."""

import gc
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from celery import Task, shared_task

from flow_assembler.isolation import collector
from flow_assembler.store import fixes
from flow_assembler.store.jobs import offers
from flow_assembler.store.jobs.work import TASK_NAME
from tasks import slot
from tasks.fixing import make_fix
from tasks.helping import help_with
from tasks.job import run_job


@contextmanager
def _in_slot() -> Iterator[slot.Slot]:
    # Celery shields a job from a SIGTERM to the main process only. A service manager signals the whole group.
    handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    gc.disable()  # A slot's own work leaves next to no cycles.
    try:
        yield slot.current()
    finally:
        signal.signal(signal.SIGTERM, handler)
        gc.enable()
        collector.after_job()


def _assemble(task: Task, *_: str) -> None:
    """A message that was queued in format 1 has an argument."""
    with _in_slot() as own:
        run_job(own, task.request.delivery_info["routing_key"].rpartition(":")[2])


def _help(ref: str, token: str, invitation: int) -> None:
    with _in_slot() as own:
        help_with(own, ref, token, invitation)


def _fix(ref: str) -> None:
    with _in_slot() as own:
        make_fix(own, ref)


# Acknowledged early and never retried by Celery: the lease and the sweep bring back whatever is lost.
assemble = shared_task(name=TASK_NAME, bind=True, ignore_result=True)(_assemble)
help_job = shared_task(name=offers.TASK_NAME, ignore_result=True)(_help)
fix = shared_task(name=fixes.TASK_NAME, ignore_result=True)(_fix)
