"""What an operator sees: workers, queues, streams, the cache and the server."""

import re
from collections import Counter

import orjson

from flow_assembler.model.base import Model
from flow_assembler.settings import Settings
from flow_assembler.store import scripts
from flow_assembler.store.keys import tenants_root
from flow_assembler.store.operations import Operation, ask, scan, send
from flow_assembler.store.workers import Worker

_CACHED_KINDS = ("entry", "source", "instance", "latest", "assembled")


class QueueState(Model):
    name: str
    depth: int
    oldest_seconds: float


class ConsumerGroupState(Model):
    name: str
    consumers: int
    pending: int
    backlog: int


class StreamState(Model):
    name: str
    length: int
    groups: list[ConsumerGroupState]


class Activity(Model):
    environment: str | None
    max_backlog: int | None
    jobs_in_progress: int
    workers: list[Worker]
    queues: list[QueueState]
    streams: list[StreamState]
    dead_letters: int

    @property
    def live_environments(self) -> set[str]:
        """A verdict from any other is stale."""
        return {worker.environment for worker in self.workers}


class CacheState(Model):
    tenants: int
    flows: int
    sources: int
    instances: int
    pointers: int
    bytes: int


class Server(Model):
    version: str
    used_bytes: int
    max_bytes: int
    eviction_policy: str
    has_aof: bool

    @property
    def warnings(self) -> list[str]:
        found = []
        if self.eviction_policy.startswith("allkeys"):
            found.append(f"maxmemory-policy is {self.eviction_policy}, which can evict jobs. Set it to volatile-lru.")
        elif self.eviction_policy == "noeviction" and self.max_bytes:
            found.append("maxmemory-policy is noeviction, so a full cache will block new jobs. Set it to volatile-lru.")
        if not self.has_aof:
            found.append("appendonly is off, so a restart of Redis loses accepted jobs. Turn it on.")
        return found


def read_activity(settings: Settings) -> Operation[Activity]:
    (environment, max_backlog), in_progress, workers, queues, streams, dead = yield from ask(scripts.STATUS(settings))
    return Activity(
        environment=environment,
        max_backlog=max_backlog,
        jobs_in_progress=in_progress,
        dead_letters=dead,
        workers=sorted((Worker(**orjson.loads(each)["worker"]) for each in workers), key=lambda worker: worker.name),
        queues=[QueueState(name=name, depth=depth, oldest_seconds=age / 1e6) for name, depth, age in queues],
        streams=[
            StreamState(name=name, length=length, groups=[_consumer_group(*group) for group in groups])
            for name, length, groups in streams
        ],
    )


def read_cache(settings: Settings) -> Operation[CacheState]:
    """Walks over all keys, so it is for people, not for probes."""
    root = tenants_root(settings.prefix)
    found = yield from scan(f"{root}*")
    owners = {key: key.removeprefix(root).split(":")[:2] for key in found}
    keys = [key for key, (_, *kind) in owners.items() if kind and kind[0] in _CACHED_KINDS]
    size = 0
    for start in range(0, len(keys), 1000):
        sizes = yield from send(*(("MEMORY", "USAGE", key) for key in keys[start : start + 1000]))
        size += sum(filter(None, sizes))
    counts = Counter(owners[key][1] for key in keys)
    return CacheState(
        tenants=len({owners[key][0] for key in keys}),
        flows=counts["entry"],
        sources=counts["source"],
        instances=counts["instance"],
        pointers=counts["latest"],
        bytes=size,
    )


def read_server() -> Operation[Server]:
    info = dict(re.findall(r"^(\w+):(.*?)\r$", (yield from ask(("INFO",))).decode(errors="replace"), re.MULTILINE))
    return Server(
        version=info.get("valkey_version") or info.get("redis_version", "unknown"),
        used_bytes=info.get("used_memory", 0),
        max_bytes=info.get("maxmemory", 0),
        eviction_policy=info.get("maxmemory_policy", "unknown"),
        has_aof=info.get("aof_enabled") == "1",
    )


def _consumer_group(name: bytes, consumers: int, pending: int, backlog: int) -> ConsumerGroupState:
    return ConsumerGroupState(name=name.decode(errors="replace"), consumers=consumers, pending=pending, backlog=backlog)
