"""Listing, cancelling and retrying jobs, against Redis alone."""

import asyncio
import os

import pytest
from celery import Celery

from flow_assembler import AsyncClient, NotRetriableError, RequestLostError, UnknownJobError
from flow_assembler.model.diagnostics import diagnose
from flow_assembler.store import removal, workers
from flow_assembler.store.jobs import payloads, work
from tests.store.test_turns import LARGE, assert_nothing_waits, small_stage  # noqa: F401
from tests.support.builder import codes

TIMEOUT = [diagnose("component-noisy", "Loud."), diagnose("component-timeout", "Slow.")]


def fail(stage, flow=b"{}", **options):
    stage.client.submit(flow, **options)
    return stage.end("failed", diagnostics=TIMEOUT).job_id


def one_in_each_state(stage):
    for _ in range(3):
        stage.client.submit(b"{}", flow_id="f", reason="warmup", revision=7)
    running, parked = stage.claim(), stage.claim()
    assert [stage.connection.run(work.lead(stage.settings, job, "e", "h")) for job in (running, parked)][1] == "follow"
    return running, parked


def test_jobs_lists_what_runs_and_waits_for_one_tenant_or_all(stage):
    running, parked = one_in_each_state(stage)
    other = stage.client.submit(LARGE, tenant="t:1")
    listed = stage.client.jobs()
    assert [(job.state, job.worker, job.attempts) for job in listed] == [
        ("running", "stage", 1),
        ("parked", None, 0),
        ("queued", None, 0),
    ]
    assert [job.job_id for job in listed[:2]] == [running.id, parked.id]
    assert {(job.tenant, job.flow_id, job.revision, job.reason) for job in listed} == {("default", "f", 7, "warmup")}
    assert listed[0].age_seconds > listed[0].running_seconds > 0
    assert [(job.job_id, job.queue) for job in stage.client.jobs(tenant="t:1")] == [(other, "large")]
    assert len(stage.client.jobs(all_tenants=True)) == 4
    assert stage.client.jobs(all_tenants=True, state="queued", flow_id="f")[0].job_id == listed[2].job_id


def test_a_job_in_any_state_is_cancelled_with_one_outcome_and_one_event(stage):
    good = stage.ended(flow_id="f", revision=1)
    running, _ = one_in_each_state(stage)
    ids = [job.job_id for job in stage.client.jobs()]
    assert [stage.client.cancel(job) for job in (*ids[::-1], *ids)] == [True] * 3 + [False] * 3
    assert not stage.connection.run(work.renew(stage.settings, running))
    stage.end(job=running)  # Its worker comes too late.

    events = [stage.client.wait(job, 0) for job in ids[::-1]]
    assert {(event.status, *codes(event), event.revision) for event in events} == {("failed", "job-cancelled", 7)}
    published = stage.client.results("all", streams=["failed"], timeout=0)
    assert [each.job_id for each in published] == ids[::-1]
    assert stage.client.latest("f") == good
    assert stage.keys("tenant:*:payload:*") + stage.keys("leases") + stage.client.jobs(state="failed") == []
    assert_nothing_waits(stage)
    assert stage.connection.run(workers.take_news(stage.settings)) == [("failed", "warmup", 3)]
    assert stage.connection.run(workers.take_news(stage.settings)) == []


def test_the_follower_of_a_cancelled_job_takes_over(stage):
    running, parked = one_in_each_state(stage)
    stage.client.cancel(running.id)
    job = stage.claim()
    assert (job.id, job.failure) == (parked.id, None)


@pytest.mark.parametrize("call", ["cancel", "retry"])
def test_another_tenants_job_is_unknown(stage, call):
    job = fail(stage, tenant="a") if call == "retry" else stage.client.submit(b"{}", tenant="a")
    with pytest.raises(UnknownJobError):
        getattr(stage.client, call)(job, tenant="b")


def test_a_scheduler_hears_of_a_cancelled_run_and_of_a_retried_one(stage):
    options = {"reason": "run", "notify": ("start", "jobs", f"own{stage.prefix}"), "request": {"input": 1}}
    again = stage.client.retry(fail(stage, **options))
    assert stage.client.request(again) == {"input": 1}
    stage.client.cancel(again)
    with Celery(broker=stage.url, set_as_current=False) as app:
        app.conf.broker_transport_options = {"global_keyprefix": f"own{stage.prefix}"}
        with app.connection_for_read() as connection, connection.SimpleQueue("jobs") as queue:
            *_, message = (queue.get(timeout=10) for _ in range(2))
            (event,), _, _ = message.decode()
    assert (message.headers["task"], event["job_id"], event["status"]) == ("start", again, "failed")


def test_a_failed_job_is_retried_once_as_a_new_job_with_its_flow_and_revision(stage):
    job = fail(stage, LARGE, flow_id="f", revision=5)
    (listed,) = stage.client.jobs(state="failed")
    assert (listed.job_id, listed.code, listed.worker) == (job, "component-timeout", "stage")
    assert all(0 < stage.redis.ttl(key) <= 24 * 3600 for key in stage.keys("*:failed-flow:*"))

    again = stage.client.retry(job)
    with pytest.raises(NotRetriableError, match="retried already"):
        stage.client.retry(job)
    claimed = stage.claim("large")
    assert (claimed.id, claimed.revision, claimed.reason, claimed.attempts) == (again, 5, "save", 1)
    assert payloads.unpack(stage.connection.run(work.read_payload(claimed)), stage.settings) == LARGE
    assert stage.end(job=claimed) == stage.client.latest("f")
    assert stage.client.wait(job, 0).status == "failed"
    assert stage.keys("tenant:*:failed*") + stage.keys("failed") == []


@pytest.mark.parametrize("revision", [None, 7])
def test_a_retry_does_not_displace_a_later_save(stage, revision):
    job = fail(stage, flow_id="f", revision=revision)
    later = stage.client.submit(b"{}", flow_id="f", revision=revision)
    stage.client.retry(job)
    assert [stage.end().status for _ in range(2)] == ["assembled"] * 2
    assert stage.client.latest("f").job_id == later


def test_retry_says_why_it_cannot(stage):
    rejected, acknowledged = stage.ended("rejected").job_id, fail(stage, reason="run", request="secret")
    for delivery in stage.client.results("scheduler", timeout=0):
        delivery.ack()
    stage.settings = stage.settings.model_copy(update={"retry_ttl_seconds": 0})
    unkept = fail(stage)
    waiting, cancelled = (stage.client.submit(b"{}") for _ in range(2))
    stage.client.cancel(cancelled)
    causes = {rejected: "as rejected", unkept: "no longer kept", waiting: "not ended", cancelled: "was cancelled"}
    for job, cause in causes.items():
        with pytest.raises(NotRetriableError, match=cause):
            stage.client.retry(job)
    with pytest.raises(RequestLostError):
        stage.client.retry(acknowledged)
    assert [job.job_id for job in stage.client.jobs()] == [waiting]


def test_failed_jobs_keep_a_twentieth_of_the_memory_and_the_oldest_go_first(small_stage):  # noqa: F811
    jobs = [fail(small_stage, os.urandom(97_000)) for _ in range(12)]
    assert [job.job_id for job in small_stage.client.jobs(state="failed")] == jobs[-8:]
    assert len(small_stage.keys("tenant:*:failed-flow:*")) == 8


def test_dropping_a_flow_takes_its_failed_jobs(stage):
    _, other = fail(stage, flow_id="a b"), fail(stage, flow_id="g")
    stage.connection.run(removal.drop_latest(stage.settings, "a b", None))
    assert [key.rpartition(":")[2] for key in stage.keys("tenant:*:failed*")] == [other] * 2


def test_the_async_client_has_the_same_calls(stage):
    async def retry_and_cancel(job):
        async with AsyncClient(settings=stage.settings) as client:
            again = await client.retry(job)
            return [each.job_id for each in await client.jobs()] == [again] and await client.cancel(again)

    assert asyncio.run(retry_and_cancel(fail(stage)))


def test_a_failed_job_is_forgotten_when_its_time_is_up(stage):
    fail(stage, flow_id="f")
    stage.connection.run(work.tidy(stage.settings.model_copy(update={"retry_ttl_seconds": 0})))
    assert stage.keys("tenant:*:failed*") + stage.keys("failed") + stage.keys("*:jobs:*") == []
