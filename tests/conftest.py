"""Servers for the tests. Each test that uses one fails if it leaves a key behind."""

import os
import signal
import textwrap
import uuid
from contextlib import ExitStack

import pytest

from tests.harness.processes import eventually
from tests.harness.servers import RedisServer, Worker


def pytest_configure():
    for name in [name for name in os.environ if name.startswith(("LANGFLOW_", "FLOW_ASSEMBLER_"))]:
        del os.environ[name]
    os.environ["DO_NOT_TRACK"] = "true"
    # A shell's background job ignores SIGINT, and so would every process that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def shared_servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    with RedisServer(folder) as server, Worker(folder, server.url) as worker:
        yield server, worker


@pytest.fixture
def served(shared_servers):
    """A Redis with a worker on default settings, shared between tests. Its streams start empty."""
    server, _ = shared_servers
    server.redis.delete("flow-assembler:results:assembled", "flow-assembler:results:failed")
    yield server
    assert server.leaked_keys() == []


@pytest.fixture
def shared_worker(shared_servers, served):
    return shared_servers[1]


@pytest.fixture
def client(served):
    with served.client() as client:
        yield client


@pytest.fixture
def tenant():
    """One with nothing in the cache."""
    return uuid.uuid4().hex


@pytest.fixture
def redis_options():
    return ()


@pytest.fixture
def server(tmp_path, redis_options):
    """A Redis of this test's own, with no worker."""
    with RedisServer(tmp_path, "--appendfsync", "always", *redis_options) as server:
        yield server
        if server.status != "running":
            server.start()
        assert server.leaked_keys() == []


@pytest.fixture
def start_worker(server, tmp_path):
    with ExitStack() as stack:

        def start(**settings):
            return stack.enter_context(Worker(tmp_path, server.url, name=f"worker-{uuid.uuid4().hex[:6]}", **settings))

        yield start


@pytest.fixture
def gate(tmp_path):
    return Gate(tmp_path)


class Gate:
    """Component code that counts its runs, and holds each until the test lets it go."""

    def __init__(self, folder):
        self._runs, self._opened = folder / "runs", folder / "opened"
        self._runs.touch()
        self.statements = textwrap.dedent(f"""
            import os, time
            open({str(self._runs)!r}, "a").write("x")
            while not os.path.exists({str(self._opened)!r}):
                time.sleep(0.02)
        """)

    @property
    def runs(self):
        return len(self._runs.read_text())

    def wait_for(self, runs):
        eventually(lambda: self.runs >= runs)

    def open(self):
        self._opened.touch()
