"""How a pool process becomes a slot. On Linux it is forked; on macOS it is spawned, and inherits nothing."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from billiard import reduction
from celery import Celery, current_app, signals

from flow_assembler.__main__ import import_own
from flow_assembler.isolation import collector
from flow_assembler.settings import Settings
from flow_assembler.store.redis.connections import Connection
from tasks import slot
from worker.monitoring.health import Health
from worker.monitoring.metrics import Metrics


@dataclass(frozen=True)
class SlotPlan:
    """All that a pool process takes from the worker's main process."""

    settings: Settings
    environment: str
    fork_server: Path
    metrics_folder: Path
    health: Health
    worker: str
    main_pid: int = field(default_factory=os.getpid)


def give_to_pool(app: Celery, plan: SlotPlan) -> None:
    app.slot_plan = plan
    # billiard hands a spawned process the app. Celery would build a bare one there, without our task and signals.
    reduction.register(type(app), lambda _: (import_own, ("worker.celery:app",), {"slot_plan": plan}))


def _become_slot(**_: Any) -> None:
    plan: SlotPlan = current_app.slot_plan
    # Celery has only just asked that this process die with the main one, which is too late if that is gone.
    if os.getppid() != plan.main_pid:
        os._exit(1)
    metrics = Metrics(Connection(plan.settings, patience=0), plan.health, plan.metrics_folder)
    collector.settle()
    own = slot.Slot(plan.settings, plan.environment, plan.fork_server, metrics, plan.health.note_progress, plan.worker)
    own.isolator.warm_up()
    slot.install(own)


signals.worker_process_init.connect(_become_slot)
