"""Which workers are alive, and the environment that readers go by."""

from flow_assembler.model import Model
from flow_assembler.settings import Settings
from flow_assembler.store import scripts
from flow_assembler.store.operations import Operation, ask

_HEARTBEAT_TTL_SECONDS = 10


class Worker(Model):
    name: str
    version: str
    environment: str
    queues: list[str]
    concurrency: int
    is_ready: bool


def beat(settings: Settings, worker: Worker, *, is_first: bool) -> Operation[None]:
    state = {
        "environment": worker.environment,
        "cache_ttl": str(settings.cache_ttl_seconds),
        "pointer_ttl": str(settings.pointer_ttl_seconds),
        "max_backlog": str(settings.max_backlog),
    }
    serialized = worker.to_json().decode()
    options = {"name": worker.name, "worker": serialized, "ttl": _HEARTBEAT_TTL_SECONDS, "state": state}
    yield from ask(scripts.HEARTBEAT(settings, scripts.SUBMIT.text, is_first=is_first, **options))


def leave(settings: Settings, name: str) -> Operation[None]:
    yield from ask(("HDEL", f"{settings.prefix}:workers", name))
