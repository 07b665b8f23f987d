"""Which workers are alive, what they publish for readers to go by, and the news that they take."""

from functools import partial

from flow_assembler.model.base import Model
from flow_assembler.settings import Settings
from flow_assembler.store.events import dead_letters
from flow_assembler.store.keys import workers_key
from flow_assembler.store.redis import address
from flow_assembler.store.redis.operations import Operation, ask
from flow_assembler.store.redis.scripts import SHARED_SETTINGS, Script

_HEARTBEAT, _NEWS, _SUBMIT = map(Script, ("heartbeat", "news", "submit"))
_HEARTBEAT_TTL_SECONDS = 10


class Worker(Model):
    name: str
    version: str
    environment: str
    queues: list[str]
    concurrency: int
    is_ready: bool
    runs_custom_code_unconfined: bool = False
    makes_dry_runs: bool = False


def beat(settings: Settings, worker: Worker, since: str | None) -> Operation[str]:
    """Returns `since` for the next beat: Redis's time at the first."""
    state = {name: str(getattr(settings, name)) for name in SHARED_SETTINGS} | {"environment": worker.environment}
    serialized = worker.to_json().decode()
    options = {"name": worker.name, "worker": serialized, "ttl": _HEARTBEAT_TTL_SECONDS, "state": state}
    heartbeat = partial(_HEARTBEAT, settings, since=since, submit_sha1=_SUBMIT.sha1, **options)
    # That is how an idle worker learns that its primary has been left behind in a planned failover.
    first: bytes = yield from ask(heartbeat(), replica="awaited" if address.parse(settings).sentinels else None)
    first = first or (yield from ask(heartbeat(_SUBMIT.text)))
    return first.decode()


def take_news(settings: Settings) -> Operation[list[tuple[str, str, int]]]:
    """Logs the new dead letters. Returns the status, reason and count of the jobs that have ended without a worker."""
    counts, letters = yield from ask(_NEWS(settings))
    for group, ref in letters:
        dead_letters.log(group.decode(errors="replace"), ref)
    return [(status.decode(), reason.decode(), count) for status, reason, count in counts]


def leave(settings: Settings, name: str) -> Operation[None]:
    yield from ask(("HDEL", workers_key(settings.prefix), name))


def check_writable(settings: Settings) -> Operation[None]:
    """Changes nothing, but counts as a write."""
    yield from ask(("HDEL", workers_key(settings.prefix), ""))
