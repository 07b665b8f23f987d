"""Prometheus metrics for the whole worker. Pool processes report to the main one, which keeps the counts."""

import socket
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import product
from typing import Any, get_args

import orjson
from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from flow_assembler.model.base import to_json
from flow_assembler.model.errors import UnavailableError
from flow_assembler.model.outcomes import Event, Reason, Status
from flow_assembler.store import status
from flow_assembler.store.connections import Connection
from worker.monitoring.health import Health

_NAME = "flow_assembler_"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_RESTART_CAUSES = ("tenant", "confirm", "fault", "age", "lost", "template")


class Reporter:
    """A pool process's end. A report is dropped rather than hold up a job."""

    def __init__(self, channel: socket.socket) -> None:
        self._channel = channel

    def job_ended(self, event: Event) -> None:
        self._send(job=vars(event) | {"diagnostics": None})

    def child_replaced(self, cause: str) -> None:
        self._send(restart=cause)

    def still_working(self) -> None:
        self._send()

    def _send(self, **report: object) -> None:
        with suppress(OSError):
            self._channel.send(to_json(report), socket.MSG_DONTWAIT)


class Metrics:
    def __init__(self, connection: Connection, health: Health) -> None:
        self._health = health
        self._inbox, outbox = socket.socketpair(type=socket.SOCK_DGRAM)
        self.reporter = Reporter(outbox)
        self.registry = CollectorRegistry()
        self.registry.register(_Gauges(connection, health))
        self._jobs = self._counter("jobs", "Jobs ended.", status=get_args(Status), reason=get_args(Reason))
        self._lookups = self._counter("cache_lookups", "Jobs' looks at the cache.", result=("hit", "miss"))
        self._vertices = self._counter("vertices", "Vertices of assembled flows.", how=("instantiated", "reused"))
        self.restarts = self._counter("child_restarts", "Child processes replaced.", cause=_RESTART_CAUSES)
        self.requeued = self._counter("jobs_requeued", "Lost jobs that this worker's sweep enqueued again.")
        self._steps = Histogram(
            f"{_NAME}step_seconds",
            "Time in the queue and in each step.",
            ["step"],
            registry=self.registry,
            buckets=_BUCKETS,
        )

    def collect_for_ever(self) -> None:
        while True:
            report = orjson.loads(self._inbox.recv(1 << 16))
            if "job" in report:
                self._count_job(report["job"])
            elif "restart" in report:
                self.restarts.labels(report["restart"]).inc()
            else:
                self._health.note_progress()

    def _count_job(self, job: dict[str, Any]) -> None:
        self._jobs.labels(job["status"], job["reason"]).inc()
        if "cache" in job["timings"]:
            self._lookups.labels("hit" if job["cached"] else "miss").inc()
        for how in ("instantiated", "reused"):
            self._vertices.labels(how).inc(job[how])
        for step, milliseconds in job["timings"].items():
            self._steps.labels(step).observe(milliseconds / 1000)

    def _counter(self, name: str, meaning: str, **labels: tuple[str, ...]) -> Counter:
        counter = Counter(_NAME + name, meaning, list(labels), registry=self.registry)
        # A series that first appears at 1 shows no increase, so the first failure would raise no alert.
        for values in product(*labels.values()) if labels else ():
            counter.labels(*values)
        return counter


class _Gauges(Collector):
    """Read at each scrape. All but the first two describe Redis, so every worker gives the same."""

    def __init__(self, connection: Connection, health: Health) -> None:
        self._connection, self._health = connection, health

    def collect(self) -> Iterator[GaugeMetricFamily]:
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


def _gauge(
    name: str, meaning: str, samples: Iterable[tuple[tuple[str, ...], float]], *labels: str
) -> GaugeMetricFamily:
    family = GaugeMetricFamily(_NAME + name, meaning, labels=labels)
    for values, number in samples:
        family.add_metric(values, float(number))
    return family
