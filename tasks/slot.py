"""What one pool process keeps from job to job."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from flow_assembler.isolation.dry_runner import DryRunner
from flow_assembler.isolation.isolator import Isolator
from flow_assembler.isolation.node_maker import NodeMaker
from flow_assembler.model.outcomes import Event
from flow_assembler.settings import Settings
from flow_assembler.store.redis.connections import Connection
from tasks.lease import LeaseKeeper


class Observer(Protocol):
    def job_ended(self, event: Event) -> None: ...

    def child_replaced(self, cause: str) -> None: ...


class Slot:
    def __init__(
        self,
        settings: Settings,
        environment: str,
        fork_server: Path,
        observer: Observer,
        on_progress: Callable[[], None],
        worker: str,
    ) -> None:
        self.settings, self.environment, self.observer, self.worker = settings, environment, observer, worker
        self.note_progress = on_progress
        # Rides out a restart of Redis. After a lease's time there is no point: the job is another's by then.
        self.connection = Connection(settings, patience=max(settings.lease_seconds, settings.redis_timeout_seconds))
        self.leases = LeaseKeeper(Connection(settings, patience=0), on_progress)
        self.isolator = Isolator(fork_server, settings, observer.child_replaced, self.leases.has_lost_job)
        self.dry_runner = DryRunner(fork_server, settings, self.isolator.preloads, self.leases.has_lost_job)
        self.node_maker = NodeMaker(fork_server, settings)


_current: list[Slot] = []


def install(slot: Slot) -> None:
    _current[:] = [slot]


def current() -> Slot:
    return _current[0]
