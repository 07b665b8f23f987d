"""docker-compose.yml, with all its profiles."""

import json

import httpx
import pytest
import yaml

from flow_assembler import Client, Settings
from flow_assembler.settings import MIB, env_name
from tests.harness.langflow import PASSWORD, User
from tests.harness.processes import ROOT, eventually
from tests.harness.servers import ended
from tests.support.builder import chain, codes, edge, flow, node

REDIS_PASSWORD = "0123abcd"
LANGFLOW_URL = "http://127.0.0.1:7860"
GREETING = json.loads((ROOT / "examples/flows/greeting.json").read_bytes())


@pytest.fixture(scope="module")
def running(project):
    lines = [f"REDIS_PASSWORD={REDIS_PASSWORD}", f"LANGFLOW_SUPERUSER_PASSWORD={PASSWORD}"]
    (project.folder / ".env").write_text("\n".join([*lines, "FLOW_ASSEMBLER_BLOCKED_COMPONENTS=Forbidden"]))
    project.up("redis")
    project["redis"].await_health()
    project.up("worker", "large-worker", "langflow", "scheduler")
    for name in ("worker", "large-worker"):
        project[name].await_health()
    return project


@pytest.fixture
def client(running):
    with Client(settings=Settings(redis_url=f"redis://:{REDIS_PASSWORD}@127.0.0.1:6379")) as client:
        yield client


def test_both_workers_end_jobs_and_share_one_environment(running, client):
    events = {name: ended(client, chain(length)) for name, length in (("worker", 2), ("large-worker", 120))}
    for name, event in events.items():
        assert event.status == "assembled"
        eventually(lambda name=name, event=event: event.job_id in running[name].logs())
    assert len({event.environment for event in events.values()}) == 1
    assert "warning" not in running["worker"].execute("flow-assembler", "status").stdout


def test_a_policy_in_the_env_file_is_obeyed(client):
    event = ended(client, flow([node("Forbidden-1")]))
    assert (event.status, codes(event, "error")) == ("rejected", ["blocked-component"])


def test_every_setting_reaches_every_service_from_the_shell_or_another_file(running):
    fixed = {"redis_url", "http_host", "http_port"}
    names = [*(env_name(name) for name in Settings.model_fields.keys() - fixed), "LANGFLOW_ALLOW_CUSTOM_COMPONENTS"]
    given = [f"{name}=given" for name in names]
    (running.folder / "other.env").write_text("\n".join([*given, "REDIS_PASSWORD=other"]))
    for arguments, shell in ((["--env-file", "other.env"], ()), ([], given)):
        services = yaml.safe_load(running.compose(*arguments, "--profile", "*", "config", shell=shell))["services"]
        for service in ("worker", "large-worker", "scheduler", "langflow"):
            assert [name for name in names if services[service]["environment"].get(name) != "given"] == []


def test_the_children_fit_the_containers(running):
    (worker,), (large,) = (running[name].records("worker_ready") for name in ("worker", "large-worker"))
    assert (worker["child_memory_bytes"] // MIB, large["child_memory_bytes"] // MIB) == (1002, 1685)


def test_the_probes_answer_on_ipv4_and_ipv6(running):
    for host in ("127.0.0.1", "[::1]"):
        program = f"import httpx; print(httpx.get('http://{host}:9464/livez', trust_env=False).text, end='')"
        assert running["worker"].execute("python", "-c", program).stdout == "ok\n"


def test_a_worker_has_no_route_beyond_its_own_network(running):
    def has_default_route(service):
        routes = running[service].execute("cat", "/proc/net/route").stdout.splitlines()[1:]
        return any(route.split()[1] == "00000000" for route in routes)

    assert [has_default_route(name) for name in ("worker", "large-worker", "redis")] == [False, False, True]


def test_the_scheduler_runs_a_flow(running, client):
    ended(client, GREETING, reason="run")
    eventually(lambda: "HELLO, WORLD" in running["scheduler"].logs(), 300, 1)


def test_langflow_serves_the_editor_and_gets_verdicts_from_the_workers(running):
    running["langflow"].await_health()
    assert "<html" in httpx.get(LANGFLOW_URL, trust_env=False).text
    assert httpx.get(f"{LANGFLOW_URL}/api/v1/flow-assembler/", trust_env=False).status_code in (401, 403)
    admin = User(LANGFLOW_URL, "admin")
    sound = admin.create({"name": "Sound", "data": GREETING["data"]})
    broken = admin.create(flow([node("Step-1")], [edge("Step-1", "Gone-1")], name="Dangling"))
    assert [admin.verdict(each)["status"] for each in (sound, broken)] == ["assembled", "rejected"]
    assert "Dangling" in admin.http.get("flow-assembler/").text
    assert "HELLO, WORLD" in admin.run(sound, {"output_type": "debug"}).text
