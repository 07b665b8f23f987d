"""Starts the commands and settings of the deployment files as local processes. Only the addresses are changed."""

import re
import shlex
import subprocess
from contextlib import ExitStack
from string import Template
from typing import NamedTuple

import httpx
import pytest
import yaml

from flow_assembler import Settings
from tests.harness import commands, preloaded
from tests.harness.processes import ROOT, LocalProcess, environment, eventually
from tests.harness.servers import RedisServer, Worker, ended
from tests.support.builder import chain

PASSWORD = "0123abcd"


class Service(NamedTuple):
    command: list[str]
    variables: dict[str, str]
    # Each is a command, or the path of an HTTP GET.
    probes: list[list[str] | str]
    grace_seconds: int


def compose():
    text = re.sub(r"\$\{REDIS_PASSWORD[^}]*\}", PASSWORD, (ROOT / "docker-compose.yml").read_text())
    text = re.sub(r"\$\{\w+:-([^}]*)\}", r"\1", text).replace("SANDBOX: on", 'SANDBOX: "on"')
    services = {}
    for name, each in yaml.safe_load(text)["services"].items():
        kind, *probe = each.get("healthcheck", {}).get("test", [None])
        probes = {"CMD": [probe], "CMD-SHELL": [["sh", "-c", *probe]], None: []}[kind]
        grace = int(each.get("stop_grace_period", "10s").removesuffix("s"))
        services[name] = Service(shlex.split(each["command"]), each["environment"], probes, grace)
    return services


def kustomization():
    return yaml.safe_load((ROOT / "deploy/kubernetes/kustomization.yaml").read_text())


def manifests():
    files = [ROOT / "deploy/kubernetes" / name for name in kustomization()["resources"]]
    return [each for file in files for each in yaml.safe_load_all(file.read_text())]


def kubernetes():
    services = {}
    maps = {each["name"]: each["literals"] for each in kustomization()["configMapGenerator"]}
    for each in manifests():
        if pod := each["spec"].get("template", {}).get("spec"):
            (container,) = pod["containers"]
            shared = [line for source in container.get("envFrom", ()) for line in maps[source["configMapRef"]["name"]]]
            variables = dict(line.split("=", 1) for line in shared)
            for variable in container["env"]:
                variables[variable["name"]] = _expand(variable.get("value", PASSWORD), variables)
            checks = [check for name, check in container.items() if name.endswith("Probe")]
            probes = [check["exec"]["command"] if "exec" in check else check["httpGet"]["path"] for check in checks]
            command = [_expand(argument, variables) for argument in container["args"]]
            grace = pod.get("terminationGracePeriodSeconds", 30)
            services[each["metadata"]["name"]] = Service(command, variables, probes, grace)
    return services


def _expand(text, variables):
    return Template(re.sub(r"\$\((\w+)\)", r"${\1}", text)).substitute(variables)


class Deployment:
    def __init__(self, services, folder, stack):
        self.services = services
        redis = services["redis"].command
        assert redis[0] == "redis-server"
        self.redis = RedisServer(folder, *redis[1:], url=f"redis://:{PASSWORD}@127.0.0.1:{{port}}")
        self.workers = {}
        for name in ("worker", "large-worker"):
            self.workers[name] = Worker(folder, self.redis.url, name=name, command=services[name].command)
            self.workers[name].env = self.variables_of(name)
        for process in (self.redis, *self.workers.values()):
            stack.enter_context(process)

    def variables_of(self, name):
        return environment() | {key: self._local(name, value) for key, value in self.services[name].variables.items()}

    def passes(self, name, probe):
        if isinstance(probe, str):
            return self.get(name, probe).is_success
        command = [self._local(name, part) for part in probe]
        return subprocess.run(command, env=self.variables_of(name), capture_output=True).returncode == 0

    def get(self, name, path):
        return httpx.get(f"http://127.0.0.1:{self.workers[name].port}{path}", trust_env=False)

    def _local(self, name, text):
        ports = {"6379": self.redis.port, "9464": self.workers.get(name, self.workers["worker"]).port}
        text = re.sub("6379|9464", lambda port: str(ports[port[0]]), text)
        return text.replace("@redis:", "@127.0.0.1:").replace("::", "127.0.0.1")


@pytest.fixture(scope="module", params=[compose, kubernetes])
def deployment(request, tmp_path_factory):
    with ExitStack() as stack:
        started = Deployment(request.param(), tmp_path_factory.mktemp("deployment"), stack)
        yield started
        assert started.redis.leaked_keys() == []


@pytest.mark.long
def test_each_worker_serves_its_own_queues(deployment):
    client = deployment.redis.client()
    for name, length in (("worker", 2), ("large-worker", 120)):
        event = ended(client, chain(length))
        assert event.status == "assembled"
        eventually(lambda name=name, event=event: event.job_id in deployment.workers[name].logs())


@pytest.mark.long
def test_every_probe_passes_and_a_job_has_time_to_finish(deployment):
    for name in ("redis", *deployment.workers):
        service = deployment.services[name]
        assert service.probes
        for probe in service.probes:
            eventually(lambda name=name, probe=probe: deployment.passes(name, probe))
        assert name == "redis" or service.grace_seconds > Settings().job_timeout_seconds


@pytest.mark.long
def test_redis_is_safe(deployment):
    config = deployment.redis.redis.config_get("appendonly", "appendfsync", "maxmemory-policy", "requirepass")
    assert config == {
        "appendonly": "yes",
        "appendfsync": "always",
        "maxmemory-policy": "volatile-lru",
        "requirepass": PASSWORD,
    }
    assert "warning" not in commands.run("status", redis_url=deployment.redis.url).stdout


@pytest.mark.long
def test_the_alerts_use_only_metrics_that_a_worker_gives(deployment):
    rules = yaml.safe_load((ROOT / "deploy/alerts.yml").read_text())["groups"][0]["rules"]
    used = {name for rule in rules for name in re.findall(r"flow_assembler_\w+", rule["expr"])}
    assert used
    assert used <= set(re.findall(r"# TYPE (\w+)", deployment.get("worker", "/metrics").text))


@pytest.mark.parametrize("deployment", [compose], indirect=True)
@pytest.mark.long
def test_the_scheduler_runs_a_flow(deployment):
    ended(deployment.redis.client(), (ROOT / "examples/flows/greeting.json").read_bytes(), reason="run")
    folder = deployment.redis.folder
    (folder / "examples").symlink_to(ROOT / "examples")
    env = deployment.variables_of("scheduler") | preloaded.wanting(preloaded.LFX)
    with LocalProcess(deployment.services["scheduler"].command, folder, env) as process:
        eventually(lambda: "HELLO, WORLD" in process.logs(), 120)


@pytest.mark.parametrize("services", [compose, kubernetes])
def test_every_worker_has_the_sandbox_on(services):
    workers = [each for each in services().values() if each.command[:2] == ["flow-assembler", "worker"]]
    assert [each.variables["FLOW_ASSEMBLER_SANDBOX"] for each in workers] == ["on", "on"]


def test_the_network_policy_covers_every_worker_and_lets_it_reach_redis():
    (policy,) = [each["spec"] for each in manifests() if each["kind"] == "NetworkPolicy"]
    pods = [each["spec"]["template"] for each in manifests() if each["kind"] == "Deployment"]
    (redis,) = [each["spec"] for each in manifests() if each["kind"] == "Service"]
    (selector,) = policy["podSelector"]["matchExpressions"]
    assert selector["values"] == [pod["metadata"]["labels"][selector["key"]] for pod in pods]
    to_redis, to_dns = policy["egress"]
    assert to_redis["to"] == [{"podSelector": {"matchLabels": redis["selector"]}}]
    assert [each["port"] for each in (*to_redis["ports"], *to_dns["ports"])] == [redis["ports"][0]["port"], 53, 53]
    served = {port["containerPort"] for pod in pods for port in pod["spec"]["containers"][0]["ports"]}
    assert served == {port["port"] for rule in policy["ingress"] for port in rule["ports"]}


def test_keda_watches_the_lists_that_jobs_wait_in(server, start_worker):
    services, client = kubernetes(), server.client()
    jobs = [client.submit(chain(), reason=reason) for reason in ("run", "save", "warmup")] + [client.submit(chain(120))]
    watched = {
        each["spec"]["scaleTargetRef"]["name"]: [
            trigger["metadata"]["listName"] for trigger in each["spec"]["triggers"]
        ]
        for each in manifests()
        if each["kind"] == "ScaledObject"
    }
    assert [server.redis.llen(key) for keys in watched.values() for key in keys] == [1, 1, 1, 1]
    for name, keys in watched.items():
        assert ",".join(key.rpartition(":")[2] for key in keys) in services[name].command
    start_worker()
    for job in jobs:
        client.wait(job, 120)
