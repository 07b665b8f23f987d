"""Redis and the worker."""

import json
import sys
from contextlib import suppress

import psutil
import redis

from flow_assembler import Client, Event, Settings
from flow_assembler.isolation.fork_server import _CHILD_SETTINGS
from tests.harness import leaks
from tests.harness.processes import LIGHT_WORKER, PROGRAM, LocalProcess, environment, free_port
from worker.local.private_redis import server_program

PREFIX = "flow-assembler"


class RedisServer(LocalProcess):
    def __init__(self, folder, *options, url="redis://127.0.0.1:{port}"):
        """`{port}` in the options and the URL is replaced. Later options win over the defaults."""
        assert server_program(), "The tests need redis-server on PATH. `make test` installs it."
        self.port = free_port()
        self.url = url.format(port=self.port)
        defaults = ["--bind", "127.0.0.1", "--port", "{port}", "--save", "", "--appendonly", "yes"]
        arguments = [str(each).format(port=self.port) for each in (*defaults, *options)]
        super().__init__([server_program(), *arguments], folder, name="redis")
        self.redis = redis.Redis.from_url(self.url, decode_responses=True, protocol=2)
        self.celeryconfig = {"url": self.url, "host_url": self.url}

    def ready(self):
        return "ready to accept connections" in self.logs_since_launch().lower()

    def teardown(self, timeout=5):
        """A replica ignores a SIGTERM that comes while it writes its first AOF."""
        super().teardown(timeout)

    def binary(self):
        return redis.Redis.from_url(self.url, protocol=2)

    def client(self, **settings):
        return Client(settings=Settings(redis_url=self.url, **settings))

    def events(self, stream=None):
        """Those on one result stream, or on both."""
        keys = [f"{PREFIX}:results:{name}" for name in ([stream] if stream else ["assembled", "failed"])]
        return [Event.from_json(fields["event"]) for key in keys for _, fields in self.redis.xrange(key)]

    def leaked_keys(self):
        """What should be gone once every job has ended: a job's own keys, and any that would never expire."""
        return leaks.leaked_keys(self.redis, PREFIX)


class Worker(LocalProcess):
    def __init__(self, folder, url, *, name="worker", command=(PROGRAM, "worker"), variables=None, **settings):
        self.port = free_port()
        settings = {"redis_url": url, "http_port": self.port, "state_dir": folder, "precompile": False} | settings
        super().__init__(command, folder, environment(**settings) | (variables or {}), name)

    def ready(self):
        return '"worker_ready"' in self.logs_since_launch()

    def records(self, action):
        lines = (json.loads(line) for line in self.logs().splitlines() if line.startswith("{"))
        return [line for line in lines if line.get("action") == action]

    def pool(self):
        return [each for each in self.family()[0].children() if not _is_fork_server(each)]

    def fork_server(self):
        return next(filter(_is_fork_server, self.family()[0].children()))

    def memory(self):
        """Megabytes over all its processes. `pss` counts shared pages once, and `rss` once for each process."""
        totals = {"pss": 0.0, "rss": 0.0}
        for process in self.family():
            with suppress(psutil.Error):
                info = process.memory_full_info()
                totals = {kind: total + getattr(info, kind) / 1e6 for kind, total in totals.items()}
        return totals


class LightWorker(Worker):
    """Borrows a running fork server. So it takes no setting, variable or package that only a fork server would read."""

    def __init__(self, folder, url, fork_server, *, sandbox="off", **settings):
        assert not settings.keys() & {*_CHILD_SETTINGS, "child_variables"}, "These need a fork server of its own."
        command = (sys.executable, "-P", LIGHT_WORKER, fork_server.address)
        super().__init__(folder, url, command=command, sandbox=sandbox, **settings)


def _is_fork_server(process):
    return any("fork_server_main" in part for part in process.cmdline())


def ended(client, saved, tenant=None, **options):
    """Submits a flow and waits for its event."""
    return client.wait(client.submit(saved, tenant=tenant, **options), 120, tenant=tenant)
