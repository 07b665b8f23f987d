"""The worker's image, with the command, the variables and the restrictions of its Kubernetes manifest."""

import pytest

from flow_assembler.settings import MIB
from tests.deploy.test_services import kubernetes
from tests.harness.processes import eventually, free_port
from tests.harness.servers import RedisServer, ended
from tests.image.conftest import WORKER, podman
from tests.support.builder import chain, codes, running
from tests.support.installed import starter_flows

LIMIT_MIB = 2048


def start_worker(start_container, server, *more):
    service = kubernetes()["worker"]
    addresses = {"REDIS_URL": server.url, "HTTP_HOST": "127.0.0.1", "HTTP_PORT": free_port()}
    variables = service.variables | {f"FLOW_ASSEMBLER_{name}": value for name, value in addresses.items()}
    options = ["--read-only", "--read-only-tmpfs=false", "--volume", "/tmp", "--cap-drop", "ALL"]
    options += ["--security-opt", "no-new-privileges", "--memory", f"{LIMIT_MIB}m", "--memory-swap", f"{LIMIT_MIB}m"]
    options += [f"--env={name}={value}" for name, value in variables.items()]
    return start_container(*options, *more, WORKER, *service.command)


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server


@pytest.fixture(scope="module")
def worker(start_container, redis):
    worker = start_worker(start_container, redis)
    eventually(lambda: worker.records("worker_ready") or not worker.inspect()["State"]["Running"], 600, 1)
    assert worker.records("worker_ready"), worker.logs()
    return worker


@pytest.fixture
def client(worker, redis):
    with redis.client() as client:
        yield client


def test_it_is_not_root_and_can_write_only_to_tmp(worker):
    assert worker.execute("id", "-u").stdout == "10001\n"
    script = 'for folder in "$HOME" . /opt/venv /var/tmp /tmp; do mkdir -p $folder/probe && echo $folder; done'
    assert worker.execute("sh", "-c", script).stdout == "/tmp\n"


def test_starter_flows_assemble(client):
    for name in ("Basic Prompting", "Simple Agent", "Document Q&A"):
        event = ended(client, starter_flows()[name])
        assert (event.status, event.instantiated > 0) == ("assembled", True), event.diagnostics


def test_the_commands_work_inside(worker):
    assert "assembled" in worker.execute("flow-assembler", "check", "examples/flows/greeting.json").stdout


def test_the_sandbox_keeps_component_code_from_redis(client, redis):
    code = running(f"import socket; socket.create_connection(('127.0.0.1', {redis.port}))")
    event = ended(client, chain(1, code=code))
    assert (event.status, codes(event, "warning")) == ("assembled", ["not-constructed"])


def test_greedy_children_in_every_slot_fail_alone(worker, client):
    (ready,) = worker.records("worker_ready")
    assert ready["child_memory_bytes"] // MIB == 320
    # Each holds what it got, so that they all have it at once.
    greed = """
        import time
        held = []
        try:
            for _ in range(128):
                held.append(b"x" * 2**25)
        finally:
            time.sleep(8)
    """
    reasons = ("save", "save", "run")
    jobs = [client.submit(chain(1, str(at), code=running(greed)), reason=each) for at, each in enumerate(reasons)]
    for job in jobs:
        # One that the kernel had killed would have been "ended by SIGKILL".
        assert any("ran out of memory" in found.message for found in client.wait(job, 300).diagnostics)
    assert ended(client, chain(1, "afterwards")).status == "assembled"
    assert not worker.inspect()["State"]["OOMKilled"]


def test_sigterm_stops_it_with_nothing_amiss_in_its_log(worker):
    podman("stop", "--time", "120", worker.name)
    assert worker.inspect()["State"]["ExitCode"] == 0
    assert [line for line in worker.logs().splitlines() if line.startswith("{") and '"level":"info"' not in line] == []


def test_a_sum_that_does_not_fit_is_refused(start_container, redis):
    worker = start_worker(start_container, redis, f"--env=FLOW_ASSEMBLER_CHILD_MEMORY_BYTES={1024 * MIB}")
    assert podman("wait", worker.name).stdout == "2\n"
    (refusal,) = worker.records("worker_refused")
    assert "need 4,160 MiB, but its container's memory limit is 2,048 MiB" in refusal["message"]
