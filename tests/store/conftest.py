"""A Redis with no worker, in which a test plays the worker's part through the same scripts."""

from contextlib import closing
from uuid import uuid4

import orjson
import pytest

from flow_assembler import Client, Event, Settings
from flow_assembler.store.jobs import work
from flow_assembler.store.keys import LANES
from flow_assembler.store.redis.connections import Connection
from tests.harness.servers import RedisServer


def lane_of(message):
    return orjson.loads(message)["properties"]["delivery_info"]["routing_key"].rpartition(":")[2]


class Stage:
    """One test's keys, under a prefix of their own."""

    def __init__(self, server, prefix=None):
        self.redis, self.url, self.prefix = server.redis, server.url, prefix or uuid4().hex
        self.settings = Settings(redis_url=server.url, prefix=self.prefix)
        self.client, self.connection = Client(settings=self.settings), Connection(self.settings)

    def claim(self, *lanes):
        """As a slot does, from the first of these lanes that has a message."""
        _, (message,) = self.redis.lmpop(
            len(lanes := lanes or LANES), *(f"{self.prefix}:queue:{lane}" for lane in lanes), direction="RIGHT"
        )
        return self.connection.run(work.claim(self.settings, lane_of(message), "stage"))

    def end(self, status="assembled", job=None, **fields):
        job = job or self.claim()
        facts = {name: getattr(job, name) for name in ("flow_id", "revision", "tenant", "reason", "has_request")}
        blank = {
            "flow_hash": f"hash{job.revision}",
            "environment": "e",
            "cached": False,
            "diagnostics": [],
            "timings": {},
        }
        event = Event(job_id=job.id, status=status, **facts | blank | fields)
        self.connection.run(work.finish(self.settings, job, event, work.ToCache(b"entry")))
        return event

    def ended(self, status="assembled", **options):
        self.client.submit(b"{}", **{"reason": "run"} | options)
        return self.end(status)

    def take(self, group="g", **options):
        return next(self.client.results(group, timeout=0, **options), None)

    def configure(self, **settings):
        """The worker's."""
        self.settings = self.settings.model_copy(update=settings)

    def keys(self, pattern):
        return self.redis.keys(f"{self.prefix}:{pattern}")


@pytest.fixture(scope="session")
def lone_redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("lone"), "--appendonly", "no") as server:
        yield server


@pytest.fixture
def stage(lone_redis):
    stage = Stage(lone_redis)
    with closing(stage.client), closing(stage.connection):
        yield stage
