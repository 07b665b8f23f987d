"""The one task. Its message only says that a job waits in a lane; all else is in Redis."""

import signal

from celery import Task, shared_task

from flow_assembler.isolation import collector
from flow_assembler.store.scripts import TASK_NAME
from tasks import slot
from tasks.job import run_job


def _assemble(task: Task, ref: str) -> None:
    # Celery shields a job from a SIGTERM to the main process only. A service manager signals the whole group.
    handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        run_job(slot.current(), ref, task.request.delivery_info["routing_key"].rpartition(":")[2])
    finally:
        signal.signal(signal.SIGTERM, handler)
        collector.after_job()


# Acknowledged early and never retried by Celery: the lease and the sweep bring back whatever is lost.
assemble = shared_task(name=TASK_NAME, bind=True, ignore_result=True)(_assemble)
