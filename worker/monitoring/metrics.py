"""Prometheus metrics for the whole worker. Each process counts in a file, and a scrape adds them up."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import get_args

from cachetools.func import ttl_cache
from prometheus_client import CollectorRegistry, Counter, Histogram, multiprocess, values
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from flow_assembler.model.errors import UnavailableError
from flow_assembler.model.outcomes import Event, Reason, Status
from flow_assembler.store import status
from flow_assembler.store.cache import pointers
from flow_assembler.store.redis.connections import Connection
from worker.monitoring.health import Health

_NAME = "flow_assembler_"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_COUNT_SECONDS = 30
_RESTART_CAUSES = ("tenant", "confirm", "fault", "age", "lost", "fork_server")


class Metrics:
    def __init__(self, connection: Connection, health: Health, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        # The library chose on import, before there was a folder.
        values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(self.registry)  # type: ignore[no-untyped-call]
        self.registry.register(_Gauges(connection, health))
        self._jobs = _counter("jobs", "Jobs ended.", status=get_args(Status), reason=get_args(Reason))
        self._lookups = _counter("cache_lookups", "Jobs' looks at the cache.", result=("hit", "miss"))
        self._vertices = _counter("vertices", "Vertices of assembled flows.", how=("instantiated", "reused"))
        self._restarts = _counter("child_restarts", "Child processes replaced.", cause=_RESTART_CAUSES)
        self.requeued = _counter("jobs_requeued", "Lost jobs that this worker's sweep enqueued again.")
        meaning = "Time in the queue and in each step."
        self._steps = Histogram(f"{_NAME}step_seconds", meaning, ["step"], registry=None, buckets=_BUCKETS)

    def job_ended(self, event: Event) -> None:
        self._jobs.labels(event.status, event.reason).inc()
        if "cache" in event.timings:
            self._lookups.labels("hit" if event.cached else "miss").inc()
        self._vertices.labels("instantiated").inc(event.instantiated)
        self._vertices.labels("reused").inc(event.reused)
        for step, milliseconds in event.timings.items():
            self._steps.labels(step).observe(milliseconds / 1000)

    def jobs_ended_in_redis(self, status: str, reason: str, count: int) -> None:
        """Those that were superseded or cancelled, and that no slot has ended."""
        self._jobs.labels(status, reason).inc(count)

    def child_replaced(self, cause: str) -> None:
        self._restarts.labels(cause).inc()


def _counter(name: str, meaning: str, **labels: tuple[str, ...]) -> Counter:
    counter = Counter(_NAME + name, meaning, list(labels), registry=None)
    # A series that first appears at 1 shows no increase, so the first failure would raise no alert.
    for series in product(*labels.values()) if labels else ():
        counter.labels(*series)
    return counter


class _Gauges(Collector):
    """Read at each scrape. All but the first two describe Redis, so every worker gives the same."""

    def __init__(self, connection: Connection, health: Health) -> None:
        self._connection, self._health = connection, health
        # This walks over all flows.
        self._count_flows = ttl_cache(ttl=_COUNT_SECONDS)(lambda: connection.run(pointers.count(connection.settings)))

    def collect(self) -> Iterator[Metric]:
        yield _gauge("ready", "1 if this worker is consuming.", [((), self._health.why_not_ready() is None)])
        try:
            now = self._connection.run(status.read_activity(self._connection.settings))
        except UnavailableError:
            now = None
        yield _gauge("redis_up", "1 if Redis answers this worker.", [((), now is not None)])
        if now is None:
            return
        queues, streams = now.queues, now.streams
        backlogs = [((stream.name, group.name), group.backlog) for stream in streams for group in stream.groups]
        ages = [((queue.name,), queue.oldest_seconds) for queue in queues]
        yield _gauge("queue_depth", "Jobs waiting.", [((queue.name,), queue.depth) for queue in queues], "queue")
        yield _gauge("queue_age_seconds", "How long the first job has waited.", ages, "queue")
        yield _gauge("stream_length", "Events kept.", [((each.name,), each.length) for each in streams], "stream")
        yield _gauge("stream_backlog", "Events kept for a consumer group.", backlogs, "stream", "group")
        yield _gauge("dead_letters", "Events that a consumer group never acknowledged.", [((), now.dead_letters)])
        limits = [((each.name,), now.backlog_limit(each, self._connection.settings)) for each in streams]
        yield _gauge("stream_backlog_limit", "The backlog at which saves are refused.", limits, "stream")
        held = [((holder,), size) for holder, size in now.memory.held.items()]
        yield _gauge("memory_bytes", "Memory that Redis cannot evict.", held, "holder")
        limit = [((), now.memory.limit)] if now.memory.limit else []
        yield _gauge("memory_limit_bytes", "The memory that there is, if Redis has a limit.", limit)
        meaning = "Latest graphs that were removed for want of memory."
        yield CounterMetricFamily(f"{_NAME}graphs_evicted", meaning, now.memory.graphs_evicted)
        with suppress(UnavailableError):
            flows = self._count_flows()
            counts = {"runnable": flows.assembled - flows.cannot_run, "will_fail": flows.cannot_run}
            counts |= {"broken": flows.rejected, "not_checked": flows.failed}
            verdicts = [((verdict,), count) for verdict, count in counts.items()]
            yield _gauge("flows", "Flows, by their latest verdict.", verdicts, "verdict")


def _gauge(
    name: str, meaning: str, samples: Iterable[tuple[tuple[str, ...], float]], *labels: str
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(_NAME + name, meaning, labels=labels)
    for series, number in samples:
        family.add_metric(series, float(number))
    return family
