"""Which workers are alive, and the environment that readers go by."""

from functools import partial

from flow_assembler.model.base import Model
from flow_assembler.settings import Settings
from flow_assembler.store import address, scripts
from flow_assembler.store.keys import workers_key
from flow_assembler.store.operations import Operation, ask

_HEARTBEAT_TTL_SECONDS = 10


class Worker(Model):
    name: str
    version: str
    environment: str
    queues: list[str]
    concurrency: int
    is_ready: bool
    runs_custom_code_unconfined: bool = False  # A worker of release 0.1 does not say.


def beat(settings: Settings, worker: Worker, since: str | None) -> Operation[str]:
    """Returns `since` for the next beat: Redis's time at the first."""
    state = {
        "environment": worker.environment,
        "entry_seconds": str(settings.cache_ttl_seconds),
        "pointer_seconds": str(settings.pointer_ttl_seconds),
        "outcome_ttl": str(settings.outcome_ttl_seconds),
        "request_ttl": str(settings.request_ttl_seconds),
        "max_backlog": str(settings.max_backlog),
        "max_deliveries": str(settings.max_deliveries),
        "max_request_bytes": str(settings.max_request_bytes),
    }
    serialized = worker.to_json().decode()
    options = {"name": worker.name, "worker": serialized, "ttl": _HEARTBEAT_TTL_SECONDS, "state": state}
    heartbeat = partial(scripts.HEARTBEAT, settings, since=since, submit_sha1=scripts.SUBMIT.sha1, **options)
    # That is how an idle worker learns that its primary has been left behind in a planned failover.
    first: bytes = yield from ask(heartbeat(), replica="awaited" if address.parse(settings).sentinels else None)
    first = first or (yield from ask(heartbeat(scripts.SUBMIT.text)))
    return first.decode()


def leave(settings: Settings, name: str) -> Operation[None]:
    yield from ask(("HDEL", workers_key(settings.prefix), name))


def check_writable(settings: Settings) -> Operation[None]:
    """Changes nothing, but counts as a write."""
    yield from ask(("HDEL", workers_key(settings.prefix), ""))
