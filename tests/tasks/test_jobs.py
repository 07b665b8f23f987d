"""The main job, through a real Redis and worker."""

import asyncio
import itertools
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from redis import ResponseError

from flow_assembler import ArgumentError, AsyncClient, FlowError, UnknownJobError, WaitTimeoutError, assemble, flow_hash
from tests.harness.processes import eventually
from tests.harness.servers import ended
from tests.support.builder import chain, codes, edge, field, flow, node, running, template_of
from tests.support.installed import starter_flows


def test_a_flow_is_assembled_cached_and_announced(served, client, tenant):
    event = ended(client, chain(), tenant, flow_id="f", revision=7)
    assert (event.status, event.flow_hash, event.cached) == ("assembled", flow_hash(chain()), False)
    assert (event.flow_id, event.revision, event.tenant, event.reason) == ("f", 7, tenant, "save")
    assert served.events("assembled") == [event]
    assert served.events("failed") == []
    assert client.latest("f", tenant=tenant) == event
    assert client.get(event.flow_hash, tenant=tenant).graph == assemble(chain()).graph


def test_a_rejection_goes_to_the_other_stream_and_is_cached(served, client, tenant):
    broken = flow([node("A-1")], [edge("A-1", "Gone-1")])
    first, second = ended(client, broken, tenant), ended(client, broken, tenant)
    assert (first.status, codes(first)) == ("rejected", ["unknown-vertex"])
    assert (second.cached, second.diagnostics) == (True, first.diagnostics)
    assert served.events("failed") == [first, second]
    assert served.events("assembled") == []


def test_the_starter_flows_are_assembled_and_then_hits(served, client, tenant):
    def through_the_queue():
        jobs = [client.submit(data, tenant=tenant) for data in starter_flows().values()]
        return [client.wait(job, 300, tenant=tenant) for job in jobs]

    first, second = through_the_queue(), through_the_queue()
    assert sum(event.status == "assembled" for event in first) >= 24
    assert {code for event in first for code in codes(event, "error")} <= {"missing-package"}
    for event in first:
        if graph := client.get(event.flow_hash, tenant=tenant).graph:
            assert all(vertex.component for vertex in graph.vertices)
    assert {(event.cached, event.instantiated) for event in second} == {(True, 0)}
    assert len(served.events()) == 2 * len(starter_flows())


def test_a_move_is_a_hit_that_runs_no_code_and_an_edit_is_a_miss(client, tenant, gate):
    gate.open()
    saved = chain(1, code=running(gate.statements))
    ended(client, saved, tenant)
    saved["data"]["nodes"][0]["position"]["x"] = 99
    assert (ended(client, saved, tenant).cached, gate.runs) == (True, 1)
    template_of(saved)["text"]["value"] = "edited"
    assert (ended(client, saved, tenant).cached, gate.runs) == (False, 2)


@pytest.mark.parametrize(("data", "code"), [(b"", "invalid-json"), (b"\xff{", "invalid-json"), ("[1]", "not-a-flow")])
def test_input_that_is_no_flow_gets_a_job_and_a_rejection(client, tenant, data, code):
    event = ended(client, data, tenant)
    assert (event.status, event.flow_hash, codes(event)) == ("rejected", None, [code])


def test_input_over_the_size_limit_raises(served):
    with pytest.raises(FlowError, match="FLOW_ASSEMBLER_MAX_FLOW_BYTES"):
        served.client(max_flow_bytes=100).submit(chain())


@pytest.mark.parametrize(
    "options",
    [{"reason": "fun"}, {"revision": -1}, {"revision": 1.5}, {"flow_id": ""}, {"tenant": 5}, {"notify": "task"}],
    ids=str,
)
def test_a_wrong_argument_is_named(client, options):
    with pytest.raises(ArgumentError, match=next(iter(options))):
        client.submit(chain(), **options)


def test_a_run_request_names_its_own_flow_and_a_hit_makes_no_job(served, client, tenant):
    miss = client.assemble(chain() | {"name": "First"}, tenant=tenant)
    hit = client.assemble(chain() | {"name": "Second"}, tenant=tenant)
    assert [(miss.name, miss.cached), (hit.name, hit.cached)] == [("First", False), ("Second", True)]
    assert hit.graph == miss.graph is not None
    assert [event.reason for event in served.events()] == ["warmup"]


def test_a_hit_needs_no_worker(server, start_worker):
    worker = start_worker()
    server.client().assemble(chain())
    worker.teardown()
    assert server.client().assemble(chain(), timeout=1).cached


def test_every_waiter_gets_the_event_and_an_impatient_one_a_timeout(client, tenant, gate):
    job = client.submit(chain(1, code=running(gate.statements)), tenant=tenant)
    with ThreadPoolExecutor(3) as pool:
        waiters = [pool.submit(client.wait, job, 60, tenant=tenant) for _ in range(3)]
        with pytest.raises(WaitTimeoutError):
            client.wait(job, 0.2, tenant=tenant)
        gate.open()
        assert [waiter.result().job_id for waiter in waiters] == [job] * 3


def test_waiting_for_an_unknown_job_fails_at_once(client):
    with pytest.raises(UnknownJobError):
        client.wait("nothing", None)


def test_a_secret_is_in_the_graph_and_nowhere_else(served, shared_worker, client, tenant):
    fields = {"key": field("hunter2-hunter2", password=True)}
    leaking = running("def __init__(self, **given):\n    raise ValueError(given['_parameters']['key'])")
    good, bad = (
        ended(client, chain(1, fields=fields), tenant),
        ended(client, chain(1, fields=fields, code=leaking), tenant),
    )
    assert codes(bad) == ["component-error"]
    assert b"hunter2" in client.get(good.flow_hash, tenant=tenant).graph.to_json()
    assert "hunter2" not in shared_worker.logs() + json.dumps([event.model_dump() for event in served.events()])


def test_the_async_client_makes_the_same_calls(served, client, tenant):
    async def use():
        async with AsyncClient(served.url) as own:
            event = await own.wait(await own.submit(chain(), flow_id="f", tenant=tenant), 60, tenant=tenant)
            assert await own.latest("f", tenant=tenant) == event
            assert await own.get(event.flow_hash, tenant=tenant) == client.get(event.flow_hash, tenant=tenant)
            outcomes = await asyncio.gather(*(own.assemble(chain(n), tenant=tenant) for n in (2, 3, 4)))
            assert [(each.cached, len(each.graph.vertices)) for each in outcomes] == [(True, 2), (False, 3), (False, 4)]
            delivered = []
            async for delivery in own.results("group", timeout=0.2):
                delivered.append(delivery.job_id)
                await delivery.ack()
            assert delivered == [each.job_id for each in served.events()]

    asyncio.run(use())
    assert served.redis.xpending("flow-assembler:results:assembled", "group")["pending"] == 0


def test_each_child_has_the_preloaded_modules_and_is_replaced_when_old(server, start_worker):
    start_worker(whole=True, concurrency=1, preload_modules="tabnanny", child_max_jobs=2)
    looking = """
        import os, sys
        assert "tabnanny" in sys.modules
        inputs = [MessageTextInput(name=f"pid{os.getpid()}")]
    """
    graphs = [server.client().assemble(chain(1, str(number), code=running(looking))).graph for number in range(4)]
    first, second, third, fourth = (graph.vertices[0].component.inputs for graph in graphs)
    assert first == second != third == fourth


def test_the_next_child_inherits_the_imports_of_a_source_that_came_twice(server, start_worker):
    start_worker(whole=True, concurrency=1, sandbox="off")  # In the sandbox only installed source is shared.
    client, module = server.client(), "lfx.base.textsplitters.model"
    looking = running(f"import sys; assert {module!r} in sys.modules")
    assert codes(ended(client, chain(1, code=looking), "a")) == ["component-error"]
    for value in "12":
        assert ended(client, chain(1, value, code=f"import {module}\n{running('pass')}"), "a").status == "assembled"
    # The fork server imports in the background. Each new tenant gets a new child.
    tenants = map(str, itertools.count())
    eventually(lambda: ended(client, chain(1, code=looking), next(tenants)).status == "assembled")


@pytest.mark.parametrize("ref", ["t" * 513 + ":job", "%C3%A9" * 513 + ":job", "t:" + "j" * 513])
def test_the_submit_script_refuses_a_ref_that_no_worker_would_take(served, ref):
    tenant, job_id = ref.split(":")
    served.redis.set(f"flow-assembler:tenant:{tenant}:payload:{job_id}", "{}", ex=60)
    options = json.dumps({"prefix": "flow-assembler", "ref": ref, "reason": "save"})
    with pytest.raises(ResponseError, match="well-formed ref"):
        served.redis.eval(served.redis.get("flow-assembler:submit-script"), 0, options)


def test_the_longest_tenant_is_served(client):
    assert ended(client, chain(1), "é" * 512).status == "assembled"
