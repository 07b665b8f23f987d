"""A run request starts whatever holds the slots."""

import pytest

from tests.harness.servers import ended
from tests.support.builder import chain, running
from worker.broker import queue_order
from worker.broker.queue_order import QueueOrder

ALL = ["run", "save", "large", "warmup"]


def held(client, gate, tenant, count, length=1, **options):
    flows = [chain(length, str(number), code=running(gate.statements)) for number in range(count)]
    return [client.submit(flow, tenant=tenant, **options) for flow in flows]


def test_run_requests_start_while_one_tenants_saves_hold_every_slot(served, client, tenant, gate):
    ended(client, chain(), tenant)  # The worker may still be loading lfx.
    jobs = held(client, gate, tenant, 4)
    gate.wait_for(2)
    for flow in (chain(), chain(100)):
        assert ended(client, flow, f"{tenant}-2", reason="run").status == "assembled"
    assert (gate.runs, served.redis.llen("flow-assembler:queue:save")) == (2, 2)
    gate.open()
    assert {client.wait(job, 60, tenant=tenant).status for job in jobs} == {"assembled"}


@pytest.mark.long
@pytest.mark.parametrize(("queues", "length", "reason"), [(",".join(ALL), 1, "warmup"), ("large", 100, "save")])
def test_a_run_request_starts_beside_a_workers_only_slot(server, start_worker, gate, queues, length, reason):
    client = server.client()
    start_worker(concurrency=1, queues=queues)
    jobs = held(client, gate, None, 2, length, reason=reason)
    gate.wait_for(1)
    assert ended(client, chain(length), reason="run").status == "assembled"
    assert gate.runs == 1
    gate.open()
    assert {client.wait(job, 60).status for job in jobs} == {"assembled"}


def test_jobs_that_come_one_by_one_keep_to_one_process(server, start_worker):
    client = server.client()
    start_worker(concurrency=1)
    looking = running("import os\ninputs = [MessageTextInput(name=f'pid{os.getpid()}')]")
    hashes = [ended(client, chain(1, str(number), code=looking)).flow_hash for number in range(6)]
    assert len({tuple(client.get(each).graph.vertices[0].component.inputs) for each in hashes}) == 1


@pytest.mark.parametrize(
    ("served", "busy", "slots", "polled"),
    [
        (ALL, [], 2, ["run", "large-run", "save", "large", "warmup"]),
        (ALL, ["warmup"], 2, ["run", "large-run", "save"]),
        (ALL, ["large-run"], 2, ["run", "save"]),
        (ALL, ["large", "save"], 2, ["run", "large-run"]),
        (ALL, ["run", "run"], 2, ["large-run"]),
        (ALL, ["large-run"], 1, ["run"]),
        (["large"], ["large"], 2, ["large-run", "large"]),
        (["large"], ["large", "large"], 2, ["large-run"]),
        (["save", "warmup"], ["save"], 1, []),
    ],
)
def test_which_lanes_are_polled(served, busy, slots, polled):
    assert QueueOrder().to_poll(served, busy, slots) == polled


def test_the_spare_is_not_called_on_while_jobs_are_quick(monkeypatch):
    monkeypatch.setattr(queue_order.time, "monotonic", lambda: 100)
    order = QueueOrder()
    order.note_delivery(order.to_poll(ALL, [], 1), "save")
    assert order.to_poll(ALL, ["save"], 1) == []
    monkeypatch.setattr(queue_order.time, "monotonic", lambda: 101)
    for _ in range(2):
        order.note_delivery(order.to_poll(ALL, ["save"], 1), "run")
