"""Whose job a slot gets, and what waiting jobs may hold. Redis alone."""

import json
import os
from contextlib import closing

import pytest

from flow_assembler import Event, RedisFullError
from flow_assembler.store import status
from flow_assembler.store.jobs import work
from flow_assembler.store.redis.operations import ask
from tests.store.conftest import Stage

LARGE = json.dumps([{"_type": 0}] * 100).encode()


def depths(stage, queue):
    """As KEDA sees it, and as the metrics do."""
    queues = stage.connection.run(status.read_activity(stage.settings)).queues
    return stage.redis.llen(f"{stage.prefix}:queue:{queue}"), next(each.depth for each in queues if each.name == queue)


def assert_nothing_waits(stage):
    assert [key for kind in ("queue:*", "waiting:*", "turns:*") for key in stage.keys(kind)] == []


@pytest.mark.parametrize(("flow", "reason", "queue"), [(b"{}", "save", "save"), (LARGE, "run", "large")])
def test_tenants_take_turns_each_in_its_own_order_and_the_depth_stays_true(stage, flow, reason, queue):
    counts = {"a": 60, "a1": 1, "aa": 2}
    jobs = {
        name: [stage.client.submit(flow, tenant=name, reason=reason) for _ in range(count)]
        for name, count in counts.items()
    }
    events = []
    for left in range(63, 0, -1):
        assert depths(stage, queue) == (left, left)
        events.append(stage.end())
    assert [event.tenant for event in events[:6]] == ["a1", "a", "aa", "a", "aa", "a"]
    assert {name: [event.job_id for event in events if event.tenant == name] for name in counts} == jobs
    assert_nothing_waits(stage)


def test_a_lone_tenant_gets_every_slot_but_slow_jobs_do_not_gather_them(stage):
    for _ in range(9):
        stage.client.submit(b"{}", tenant="slow")
    first, _ = stage.claim(), stage.claim()
    for _ in range(3):
        stage.client.submit(b"{}", tenant="quick")
    stage.end(job=first)
    assert [stage.end().tenant for _ in range(4)] == ["quick", "quick", "quick", "slow"]


def test_large_run_requests_can_be_taken_alone(stage):
    save = stage.client.submit(LARGE, tenant="a")
    runs = [stage.client.submit(LARGE, tenant="a", reason="run") for _ in range(3)]
    stage.connection.run(work.sweep(stage.settings))
    assert [stage.claim("large-run").id for _ in runs] == runs
    assert depths(stage, "large") == (1, 1)
    assert stage.claim().id == save
    assert_nothing_waits(stage)


def test_a_claim_whose_reply_was_lost_gets_the_same_job(stage):
    for tenant in "bac":
        stage.client.submit(b"{}", tenant=tenant)
    claim = work.claim(stage.settings, "save")
    (command,) = next(claim).commands
    first, again = (stage.connection.run(ask(command)) for _ in range(2))
    assert first[0].startswith(b"a:")
    assert again[:2] == first[:2]
    assert stage.redis.zcard(f"{stage.prefix}:waiting:save") == 2


def test_a_superseded_save_ends_at_once_and_holds_nothing(stage):
    options = {"flow_id": 'a/"é', "tenant": "t:é"}
    flows = (b"{}", LARGE, b"[]", b"{}")
    *earlier, last = (stage.client.submit(flow, revision=2**63 - 4 + n, **options) for n, flow in enumerate(flows))
    events = [stage.client.wait(job, 0, tenant="t:é") for job in earlier]
    assert [(each.status, each.revision, each.flow_id, each.tenant) for each in events] == [
        ("superseded", 2**63 - 4 + n, *options.values()) for n in range(3)
    ]
    assert [key.rpartition(":")[2] for key in stage.keys("tenant:*:payload:*")] == [last]
    assert (depths(stage, "save"), depths(stage, "large")) == ((1, 1), (0, 0))
    assert stage.end().job_id == last
    assert stage.redis.hget(f"{stage.prefix}:state", "queued_bytes") == "0"


def test_only_a_later_save_of_the_same_flow_supersedes(stage):
    stage.client.submit(b"{}", flow_id="f", revision=5)
    for other in ({"revision": 4}, {"reason": "run"}, {"reason": "warmup"}, {"tenant": "t"}, {"flow_id": "g"}):
        stage.client.submit(b"{}", **{"flow_id": "f", "revision": 6} | other)
    assert len(stage.keys("tenant:*:payload:*")) == 6


@pytest.fixture
def small_stage(lone_redis):
    """A Redis of 16 MB, so waiting saves may take 8."""
    lone_redis.redis.flushall()
    lone_redis.redis.config_set("maxmemory", 16_000_000)
    stage = Stage(lone_redis)
    with closing(stage.client), closing(stage.connection):
        yield stage
    lone_redis.redis.config_set("maxmemory", 0)
    lone_redis.redis.flushall()


def fill(stage, tenant):
    """Returns how many saves of 100 KB were accepted, and the refusal."""
    for count in range(100):
        try:
            stage.client.submit(os.urandom(98_000), flow_id=str(count), tenant=tenant)
        except RedisFullError as error:
            return count, str(error)
    raise AssertionError


def test_no_tenant_takes_the_whole_budget(small_stage):
    first, refusal = fill(small_stage, "a")
    assert "kept for other tenants" in refusal
    assert [first, fill(small_stage, "b")[0], fill(small_stage, "c")[0]] == [53, 17, 6]
    # It can still save over what waits, and ask for a run.
    small_stage.client.submit(os.urandom(98_000), flow_id="0", tenant="c")
    small_stage.client.submit(os.urandom(98_000), reason="run", tenant="c")


def test_jobs_that_have_left_the_queue_count_against_their_tenant_until_they_end(small_stage):
    jobs = [small_stage.claim() for _ in range(fill(small_stage, "a")[0])]
    assert fill(small_stage, "a")[0] == 0
    for job in jobs:
        small_stage.end(job=job)
    assert fill(small_stage, "a")[0] == len(jobs)


def test_one_flow_may_take_more_than_a_tenants_share(small_stage):
    small_stage.client.submit(os.urandom(6_000_000))


def test_no_job_returns_to_its_queue_without_bound(stage):
    job_id, claims = stage.client.submit(b"{}", flow_id="f"), 0
    while stage.client.jobs():
        job, claims = stage.claim(), claims + 1
        assert claims < 20
        if job.attempts <= stage.settings.max_attempts:  # It finds an entry, which is gone by its end.
            facts = {"flow_id": "f", "revision": 1, "tenant": "default", "reason": "save", "flow_hash": "gone"}
            event = Event(
                job_id=job_id, status="assembled", environment="e", cached=True, diagnostics=[], timings={}, **facts
            )
            assert stage.connection.run(work.finish(stage.settings, job, event, work.ToCache())) == "again"
        else:  # Its worker cannot even say that it has given up.
            stage.redis.zadd(f"{stage.prefix}:leases", {job.ref: 0})
            stage.connection.run(work.sweep(stage.settings))
    assert stage.client.wait(job_id, 0).diagnostics[0].code == "attempts-exhausted"
