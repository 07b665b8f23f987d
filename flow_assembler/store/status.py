"""What an operator sees: workers, queues, streams, the cache and the server."""

from collections import Counter
from urllib.parse import unquote

import orjson

from flow_assembler.model.base import Model
from flow_assembler.model.errors import RedisRefusedError
from flow_assembler.settings import Settings
from flow_assembler.store.keys import tenants_root
from flow_assembler.store.redis import server
from flow_assembler.store.redis.operations import Operation, ask, batches, pairs, scan, send
from flow_assembler.store.redis.scripts import Script
from flow_assembler.store.workers import Worker

_STATUS = Script("status", "no-writes")
_CACHED_KINDS = ("entry", "instance", "latest", "assembled", "instances")
_CROWDED = 0.5
_LARGEST_TENANTS = 5
_SLOW_GROUP = "Start the consumer group that is behind, or drop it."
_REMEDIES = {"jobs": "Add workers.", "events": _SLOW_GROUP, "requests": _SLOW_GROUP}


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
    events_that_fit: int | None  # In the memory that a backlog may take. None if there is no limit.


class Memory(Model):
    """What the workers have accounted for, at most a second ago."""

    held: dict[str, int]  # Bytes that Redis cannot evict, by their holder.
    limit: int | None
    graphs_evicted: int

    @property
    def warnings(self) -> list[str]:
        total, largest = sum(self.held.values()), max(self.held, key=self.held.__getitem__)
        if not self.limit or total < _CROWDED * self.limit:
            return []
        return [
            f"{total / self.limit:.0%} of Redis's memory cannot be evicted, and the largest part is {largest}. "
            f"{_REMEDIES.get(largest, 'Raise `maxmemory`, or drop flows that are no longer needed.')}"
        ]


class Activity(Model):
    environment: str | None
    max_backlog: int | None
    jobs_in_progress: int
    workers: list[Worker]
    queues: list[QueueState]
    streams: list[StreamState]
    dead_letters: int
    memory: Memory

    @property
    def live_environments(self) -> set[str]:
        """A verdict from any other is stale."""
        return {worker.environment for worker in self.workers}

    def backlog_limit(self, stream: StreamState, settings: Settings) -> int:
        """The backlog at which saves and warm-ups are refused."""
        most: int = settings.if_set("max_backlog") or self.max_backlog or settings.max_backlog
        return min(most, stream.events_that_fit or most)


class CacheState(Model):
    tenants: int
    flows: int
    sources: int = 0  # They are part of the entries.
    instances: int
    pointers: int
    bytes: int
    bytes_by_kind: dict[str, int]  # Of all the tenants' keys, their jobs' too.
    largest_tenants: dict[str, int]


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
    fields, in_progress, workers, queues, streams, dead = yield from ask(_STATUS(settings, any_format=True))
    state = pairs(fields)
    return Activity(
        environment=state.get("environment"),
        max_backlog=state.get("max_backlog"),
        jobs_in_progress=in_progress,
        dead_letters=dead,
        memory=_memory(state),
        workers=sorted((Worker(**orjson.loads(each)["worker"]) for each in workers), key=lambda worker: worker.name),
        queues=[QueueState(name=name, depth=depth, oldest_seconds=age / 1e6) for name, depth, age in queues],
        streams=[
            StreamState(
                name=name,
                length=length,
                groups=[_consumer_group(*group) for group in groups],
                events_that_fit=int(state.get(f"fits:{name.decode()}", 0)) or None,
            )
            for name, length, groups in streams
        ],
    )


def read_cache(settings: Settings) -> Operation[CacheState]:
    """Walks over all keys, so it is for people, not for probes."""
    root = tenants_root(settings.prefix)
    found = yield from scan(f"{root}*")
    keys = [key for key in found if ":" in key.removeprefix(root)]
    counts, by_kind, by_tenant, cached_tenants = Counter[str](), Counter[str](), Counter[str](), set()
    for batch in batches(keys, 1000):
        sizes = yield from _sizes(batch, root)
        for key, size in zip(batch, sizes, strict=True):
            tenant, kind = key.removeprefix(root).split(":")[:2]
            counts[kind] += 1
            by_kind[kind] += size or 0
            by_tenant[unquote(tenant)] += size or 0
            cached_tenants |= {tenant} if kind in _CACHED_KINDS else set()
    return CacheState(
        tenants=len(cached_tenants),
        flows=counts["entry"],
        instances=counts["instance"],
        pointers=counts["latest"],
        bytes=sum(by_kind[kind] for kind in _CACHED_KINDS),
        bytes_by_kind=dict(by_kind.most_common()),
        largest_tenants=dict(by_tenant.most_common(_LARGEST_TENANTS)),
    )


def read_server() -> Operation[Server]:
    info = server.facts((yield from ask(("INFO",))))
    return Server(
        version=info.get("valkey_version") or info.get("redis_version", "unknown"),
        used_bytes=info.get("used_memory", 0),
        max_bytes=info.get("maxmemory", 0),
        eviction_policy=info.get("maxmemory_policy", "unknown"),
        has_aof=info.get("aof_enabled") == "1",
    )


def _sizes(keys: list[str], root: str) -> Operation[list[int | None]]:
    try:
        return (yield from send(*(("MEMORY", "USAGE", key) for key in keys)))
    except RedisRefusedError:  # Some hosted services lack the command. Then only the entries are counted.
        entries = [key for key in keys if key.removeprefix(root).split(":")[1] == "entry"]
        lengths = (yield from send(*(("HSTRLEN", key, "outcome") for key in entries))) if entries else []
        return list(map(dict(zip(entries, lengths, strict=True)).get, keys))


def _consumer_group(name: bytes, consumers: int, pending: int, backlog: int) -> ConsumerGroupState:
    return ConsumerGroupState(name=name.decode(errors="replace"), consumers=consumers, pending=pending, backlog=backlog)


def _memory(state: dict[str, bytes]) -> Memory:
    def number(field: str) -> int:
        return int(state.get(field, 0))

    held = {kind: number(f"bytes:{kind}") for kind in ("graphs", "pointers", "requests")}
    held |= {"jobs": number("queued_bytes"), "events": number("bytes:assembled") + number("bytes:failed")}
    held |= {"dead_letters": number("bytes:dead")}
    return Memory(held=held, limit=number("memory_limit") or None, graphs_evicted=number("graphs_evicted"))
