"""The plugin and `warm`, against a real Langflow server."""

import copy
import time

import pytest

from tests.harness import commands
from tests.harness.processes import eventually
from tests.support.builder import chain, codes, edge, template_of


@pytest.fixture
def server(langflow_redis):
    return langflow_redis


def nth_event(server, flow_id, number):
    def of_the_flow():
        return sorted((each for each in server.events() if each.flow_id == flow_id), key=lambda each: each.revision)

    return eventually(lambda: of_the_flow()[number - 1 :])[0]


def warm(server, langflow, key):
    settings = {"redis_url": server.url, "langflow_api_key": key}
    return commands.run("warm", "--langflow-url", langflow.url, "--json", **settings)


def test_each_save_reaches_the_streams(server, langflow, author):
    saved = chain(2, "saved")
    flow_id = author.create(saved)
    created = nth_event(server, flow_id, 1)
    assert (created.status, created.tenant, created.cached) == ("assembled", author.id, False)
    assert abs(created.revision / 1e6 - time.time()) < 600

    saved["data"]["nodes"][0]["position"]["x"] = 500
    author.save(flow_id, saved)
    moved = nth_event(server, flow_id, 2)
    assert (moved.cached, moved.flow_hash) == (True, created.flow_hash)

    saved["data"]["edges"] = [edge("Step-0", "Step-1", gives=["Table"])]
    author.save(flow_id, saved)
    broken = nth_event(server, flow_id, 3)
    assert codes(broken, "error") == ["invalid-handles"]
    assert broken in server.events("failed")
    assert server.client().latest(flow_id, tenant=author.id) == broken


def test_a_save_succeeds_without_redis_and_warm_catches_up(server, langflow, author):
    before, client = chain(2, "before"), server.client()
    flow_id = author.create(before)
    first = nth_event(server, flow_id, 1)
    after = copy.deepcopy(before)
    template_of(after)["text"]["value"] = "after"

    server.teardown()
    try:
        assert author.save(flow_id, after)["data"]["nodes"] == after["data"]["nodes"]
        eventually(lambda: f"did not submit flow {flow_id}" in langflow.logs())
    finally:
        server.start()
    assert client.latest(flow_id, tenant=author.id) == first

    warm(server, langflow, author.key)
    caught_up = client.latest(flow_id, tenant=author.id)
    assert (caught_up.reason, caught_up.revision % 10**6) == ("warmup", 999_999)
    graph = client.get(caught_up.flow_hash, tenant=author.id).graph
    assert graph.vertex("Step-0").params["text"].value == "after"

    # The plugin's next save outranks it, and lands on the entry that `warm` filled.
    after["data"]["nodes"][0]["position"]["y"] = 1
    author.save(flow_id, after)
    assert nth_event(server, flow_id, 3).cached
    assert client.latest(flow_id, tenant=author.id).reason == "save"


def test_warm_fetches_a_flow_until_it_has_settled_and_queues_nothing_that_is_cached(server, langflow, author):
    flow_id = author.create(chain(3))
    nth_event(server, flow_id, 1)
    time.sleep(8)
    warm(server, langflow, author.key)
    events, fetches = len(server.events()), langflow.fetches_of(flow_id)
    assert {line["cached"] for line in commands.lines(warm(server, langflow, author.key))} == {True}
    assert (len(server.events()), langflow.fetches_of(flow_id)) == (events, fetches) == (events, 1)


def test_a_wrong_key_is_named_and_not_shown(server, langflow, author):
    done = warm(server, langflow, "sk-wrong")
    assert done.returncode == 3
    assert "FLOW_ASSEMBLER_LANGFLOW_API_KEY" in done.stderr
    assert "sk-wrong" not in done.stderr


def test_warm_skips_a_flow_with_no_canvas_as_the_plugin_does(server, langflow, author):
    flow_id = author.create({"name": "Blank"})
    assert flow_id not in warm(server, langflow, author.key).stdout
    assert langflow.fetches_of(flow_id) > 0
    assert flow_id not in {event.flow_id for event in server.events()}
