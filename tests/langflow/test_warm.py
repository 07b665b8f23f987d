"""`warm --langflow-url`, against a real Langflow server, and against one that is busy or forbids."""

import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest

from tests.harness import commands
from tests.harness.langflow import RELEASE
from tests.harness.processes import eventually
from tests.support.builder import chain


@pytest.fixture(scope="module")
def owner(langflow):
    return langflow.add_user()


@pytest.fixture
def warm(langflow, langflow_redis, owner):
    def warm(*flags, url=langflow.url, key=owner.key):
        return commands.call("warm", "--langflow-url", url, *flags, redis_url=langflow_redis.url, langflow_api_key=key)

    return warm


@pytest.fixture
def proxy(langflow):
    """Stands in front of Langflow, and answers with the statuses in `refusals[path]` before it passes a request on.

    For None, it drops the connection.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            waiting = server.refusals.get(self.path)
            if waiting and waiting[0] is None:
                waiting.pop(0)
                return
            headers = {"x-api-key": self.headers["x-api-key"]}
            answer = (
                httpx.Response(waiting.pop(0))
                if waiting
                else httpx.get(langflow.url + self.path, headers=headers, trust_env=False)
            )
            self.send_response(answer.status_code)
            if answer.status_code == 429:
                self.send_header("Retry-After", "1")
            self.end_headers()
            self.wfile.write(answer.content)

        def log_message(self, *_):
            """Silent."""

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.refusals = f"http://127.0.0.1:{server.server_port}", {}
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def test_warm_submits_what_is_missing_and_a_later_save_outranks_it(langflow_redis, owner, warm, latest):
    saved = chain(2, "missing") | {"name": "A flow with a name"}
    flow_id = owner.create(saved)
    owner.verdict(flow_id)
    eventually(lambda: not langflow_redis.redis.keys("*:leader"))
    assert commands.call("drop", "flow", flow_id, "--tenant", owner.id, redis_url=langflow_redis.url).returncode == 0

    assert "A flow with a name" in warm().stdout
    caught_up = latest(owner, flow_id)
    assert (caught_up.reason, caught_up.revision % 10**6) == ("warmup", 999_999)
    graph = langflow_redis.client().get(caught_up.flow_hash, tenant=owner.id).graph
    assert graph.vertex("Step-0").params["text"].value == "missing"

    saved["data"]["nodes"][0]["position"]["y"] = 1
    owner.save(flow_id, saved)
    owner.verdict(flow_id)
    assert (latest(owner, flow_id).reason, latest(owner, flow_id).cached) == ("save", True)


def test_warm_fetches_a_flow_until_it_has_settled_and_queues_nothing_that_is_cached(
    langflow, langflow_redis, owner, warm
):
    flow_id = owner.create(chain(3))
    owner.verdict(flow_id)
    time.sleep(8)
    warm()
    events, fetches = len(langflow_redis.events()), langflow.fetches_of(flow_id)
    assert {line["cached"] for line in commands.lines(warm("--json"))} == {True}
    assert (len(langflow_redis.events()), fetches) == (events, 1)
    # Before 1.13, Langflow's list of flows has no update times.
    assert langflow.fetches_of(flow_id) == (1 if RELEASE >= (1, 13) else 2)


def test_a_wrong_key_is_named_and_not_shown(warm):
    done = warm(key="sk-wrong")
    assert done.returncode == 3
    assert "FLOW_ASSEMBLER_LANGFLOW_API_KEY is wrong" in " ".join(done.stderr.split())
    assert "sk-wrong" not in done.stderr


def test_warm_skips_a_flow_with_no_canvas_as_the_plugin_does(langflow, langflow_redis, owner, warm):
    flow_id = owner.create({"name": "Blank"})
    assert flow_id not in warm("--json").stdout
    assert langflow.fetches_of(flow_id) > 0
    assert flow_id not in {event.flow_id for event in langflow_redis.events()}


def test_warm_tries_again_when_a_connection_is_dropped(owner, warm, proxy):
    flow_id = owner.create(chain(1, uuid.uuid4().hex))
    proxy.refusals = {"/api/v1/users/whoami": [None], f"/api/v1/flows/{flow_id}": [None]}
    lines = {line["origin"]: line for line in commands.lines(warm("--json", url=proxy.url))}
    assert (lines[flow_id]["status"], *proxy.refusals.values()) == ("assembled", [], [])


def test_warm_backs_off_from_a_busy_server_and_explains_a_403(owner, warm, proxy):
    allowed, forbidden = (owner.create(chain(1, uuid.uuid4().hex)) for _ in range(2))
    proxy.refusals = {f"/api/v1/flows/{allowed}": [429, 503], f"/api/v1/flows/{forbidden}": [403]}
    lines = {line["origin"]: line for line in commands.lines(warm("--json", url=proxy.url))}
    assert (lines[allowed]["status"], *proxy.refusals.values()) == ("assembled", [], [])
    assert "may not read this, or a proxy" in lines[forbidden]["diagnostics"][0]["message"]
