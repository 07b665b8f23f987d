"""The plugin and `warm`, against a real Langflow server."""

import copy
import time

import httpx
import pytest

from tests.harness import commands
from tests.harness.processes import BIN, LocalProcess, environment, eventually, free_port
from tests.harness.servers import RedisServer, Worker
from tests.support.builder import chain, codes, edge, template_of


class Langflow(LocalProcess):
    def __init__(self, folder, redis_url):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=f"{self.url}/api/v1/", trust_env=False, timeout=60)
        env = environment(redis_url=redis_url, plugin_retry_seconds=1) | {
            "COLUMNS": "1000",  # Or its log wraps lines.
            "LANGFLOW_MODELS_DEV_REFRESH": "false",
            "LANGFLOW_AUTO_LOGIN": "true",
            "LANGFLOW_CONFIG_DIR": str(folder / "config"),
            "LANGFLOW_DATABASE_URL": f"sqlite:///{folder}/langflow.db",
        }
        serve = "--factory langflow.main:create_app --loop asyncio --host 127.0.0.1 --port"
        super().__init__([BIN / "uvicorn", *serve.split(), port], folder, env, "langflow")

    def ready(self):
        return "Uvicorn running on" in self.logs()

    def log_in(self):
        self.http.headers["Authorization"] = f"Bearer {self.call('GET', 'auto_login')['access_token']}"
        self.key = self.call("POST", "api_key/", {"name": "warm"})["api_key"]
        self.owner = self.call("GET", "users/whoami")["id"]

    def call(self, method, path, body=None):
        return self.http.request(method, path, json=body).raise_for_status().json()

    def create(self, saved):
        return self.call("POST", "flows/", saved)["id"]

    def save(self, flow_id, saved):
        return self.call("PATCH", f"flows/{flow_id}", {"data": saved["data"]})

    def fetches_of(self, flow_id):
        return self.logs().count(f"GET /api/v1/flows/{flow_id}")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servers")
    with RedisServer(folder) as server, Worker(folder, server.url):
        yield server
        assert server.leaked_keys() == []


@pytest.fixture(scope="module")
def langflow(server, tmp_path_factory):
    with Langflow(tmp_path_factory.mktemp("langflow"), server.url) as langflow:
        langflow.log_in()
        yield langflow


def nth_event(server, flow_id, number):
    def of_the_flow():
        return sorted((each for each in server.events() if each.flow_id == flow_id), key=lambda each: each.revision)

    return eventually(lambda: of_the_flow()[number - 1 :])[0]


def warm(server, langflow, key=None):
    settings = {"redis_url": server.url, "langflow_api_key": key or langflow.key}
    return commands.run("warm", "--langflow-url", langflow.url, "--json", **settings)


def test_each_save_reaches_the_streams(server, langflow):
    saved = chain(2, "saved")
    flow_id = langflow.create(saved)
    created = nth_event(server, flow_id, 1)
    assert (created.status, created.tenant, created.cached) == ("assembled", langflow.owner, False)
    assert abs(created.revision / 1e6 - time.time()) < 600

    saved["data"]["nodes"][0]["position"]["x"] = 500
    langflow.save(flow_id, saved)
    moved = nth_event(server, flow_id, 2)
    assert (moved.cached, moved.flow_hash) == (True, created.flow_hash)

    saved["data"]["edges"] = [edge("Step-0", "Step-1", gives=["Table"])]
    langflow.save(flow_id, saved)
    broken = nth_event(server, flow_id, 3)
    assert codes(broken, "error") == ["invalid-handles"]
    assert broken in server.events("failed")
    assert server.client().latest(flow_id, tenant=langflow.owner) == broken


def test_a_save_succeeds_without_redis_and_warm_catches_up(server, langflow):
    before, client = chain(2, "before"), server.client()
    flow_id = langflow.create(before)
    first = nth_event(server, flow_id, 1)
    after = copy.deepcopy(before)
    template_of(after)["text"]["value"] = "after"

    server.teardown()
    try:
        assert langflow.save(flow_id, after)["data"]["nodes"] == after["data"]["nodes"]
        eventually(lambda: f"did not submit flow {flow_id}" in langflow.logs())
    finally:
        server.start()
    assert client.latest(flow_id, tenant=langflow.owner) == first

    warm(server, langflow)
    caught_up = client.latest(flow_id, tenant=langflow.owner)
    assert (caught_up.reason, caught_up.revision % 10**6) == ("warmup", 999_999)
    graph = client.get(caught_up.flow_hash, tenant=langflow.owner).graph
    assert graph.vertex("Step-0").params["text"].value == "after"

    # The plugin's next save outranks it, and lands on the entry that `warm` filled.
    after["data"]["nodes"][0]["position"]["y"] = 1
    langflow.save(flow_id, after)
    assert nth_event(server, flow_id, 3).cached
    assert client.latest(flow_id, tenant=langflow.owner).reason == "save"


def test_warm_fetches_a_flow_until_it_has_settled_and_queues_nothing_that_is_cached(server, langflow):
    flow_id = langflow.create(chain(3))
    nth_event(server, flow_id, 1)
    time.sleep(8)
    warm(server, langflow)
    events, fetches = len(server.events()), langflow.fetches_of(flow_id)
    assert {line["cached"] for line in commands.lines(warm(server, langflow))} == {True}
    assert (len(server.events()), langflow.fetches_of(flow_id)) == (events, fetches) == (events, 1)


def test_a_wrong_key_is_named_and_not_shown(server, langflow):
    done = warm(server, langflow, "sk-wrong")
    assert done.returncode == 3
    assert "FLOW_ASSEMBLER_LANGFLOW_API_KEY" in done.stderr
    assert "sk-wrong" not in done.stderr


def test_warm_skips_a_flow_with_no_canvas_as_the_plugin_does(server, langflow):
    flow_id = langflow.create({"name": "Blank"})
    assert flow_id not in warm(server, langflow).stdout
    assert langflow.fetches_of(flow_id) > 0
    assert flow_id not in {event.flow_id for event in server.events()}
