"""Servers for the tests. Each test that uses one fails if it leaves a key behind."""

import gc
import os
import signal
import sys
import textwrap
import uuid
from contextlib import ExitStack

import pytest

from flow_assembler import Settings
from flow_assembler.isolation.fork_server import ForkServer
from tests.harness import preloaded
from tests.harness.processes import eventually
from tests.harness.scheduling import pytest_collection_modifyitems  # noqa: F401
from tests.harness.servers import LightWorker, RedisServer, Worker


def pytest_configure(config):
    for name in [name for name in os.environ if name.startswith(("LANGFLOW_", "FLOW_ASSEMBLER_"))]:
        del os.environ[name]
    os.environ["DO_NOT_TRACK"] = "true"
    os.environ["PYTHON_DOTENV_DISABLED"] = "1"  # A clone may hold Compose's .env.
    # uv installs no bytecode, and without it each process that a test starts would compile lfx anew.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    # A shell's background job ignores SIGINT, and so would every process that a test starts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if not hasattr(config, "workerinput"):  # pytest-xdist's processes share these.
        stack = ExitStack()
        stack.enter_context(preloaded.parents())
        config.add_cleanup(stack.close)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """Collecting imports lfx, whose objects the garbage collector would otherwise walk again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(20_000)
        gc.enable()


@pytest.fixture
def fresh_python(monkeypatch):
    """What the test starts from here on is no fork of a preloaded parent, but a new interpreter."""
    monkeypatch.setenv("PYTHONPATH", preloaded.python_path_without_parents())


@pytest.fixture(scope="session")
def shared_servers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    with RedisServer(folder) as server, Worker(folder, server.url) as worker:
        yield server, worker


@pytest.fixture(scope="session")
def unconfined_servers(tmp_path_factory, shared_fork_server):
    folder = tmp_path_factory.mktemp("unconfined")
    with RedisServer(folder) as server, LightWorker(folder, server.url, shared_fork_server) as worker:
        yield server, worker


@pytest.fixture
def servers(request):
    """Code behind a gate writes to its test, which the sandbox would stop."""
    return request.getfixturevalue("unconfined_servers" if "gate" in request.fixturenames else "shared_servers")


@pytest.fixture
def served(servers):
    """A Redis with a worker on default settings, shared between tests. Its streams start empty."""
    server, _ = servers
    server.redis.delete(*(f"flow-assembler:results:{name}" for name in ("assembled", "failed", "dead")))
    yield server
    assert server.leaked_keys() == []


@pytest.fixture
def shared_worker(servers, served):
    return servers[1]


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


@pytest.fixture(scope="session")
def shared_fork_server():
    """Its children are not confined, so that a component's code can talk to its test."""
    yield from _fork_server("off")


@pytest.fixture(scope="session")
def confined_fork_server():
    yield from _fork_server("auto")


def _fork_server(sandbox):
    with ForkServer(Settings(precompile=False, sandbox=sandbox)) as fork_server:
        fork_server.ensure_ready()
        yield fork_server


@pytest.fixture
def start_worker(server, tmp_path, request):
    """Workers share one fork server, unless a test asks for a `whole` worker."""
    with ExitStack() as stack:

        def start(*, whole=False, **settings):
            settings["name"] = f"worker-{uuid.uuid4().hex[:6]}"
            if whole:
                settings |= {"sandbox": "off"} if "gate" in request.fixturenames else {}
                return stack.enter_context(Worker(tmp_path, server.url, **settings))
            fork_server = request.getfixturevalue("shared_fork_server")
            return stack.enter_context(LightWorker(tmp_path, server.url, fork_server, **settings))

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
