"""The request that a run carries, runs by flow id, and the Celery message of `notify`."""

import asyncio
import json
from base64 import b64decode
from itertools import permutations

import pytest
from celery import Celery
from redis import ResponseError

from flow_assembler import ArgumentError, AsyncClient, RequestLostError, UnknownFlowError, UnknownJobError
from flow_assembler.model.diagnostics import diagnose
from flow_assembler.store import removal
from flow_assembler.store.jobs import producing
from flow_assembler.version import FORMAT
from tests.harness.commands import call
from tests.harness.processes import eventually
from tests.harness.servers import PREFIX, ended
from tests.support.builder import chain

SECRET = "zq7-Kx41vb9TTe0wPl5mmR2"


def take(stage, group, **options):
    return next(stage.client.results(group, timeout=0, **options), None)


def raw_submit(stage, request, **options):
    transaction = stage.redis.pipeline()
    transaction.set(f"{stage.prefix}:tenant:default:payload:j", "{}", ex=60)
    transaction.set(f"{stage.prefix}:tenant:default:request:j", request, ex=60)
    transaction.eval(
        producing.SUBMIT.text, 0, json.dumps({"prefix": stage.prefix, "ref": "default:j", "reason": "run"} | options)
    )
    return transaction.execute(raise_on_error=False)[2]


@pytest.mark.parametrize("value", [{"a": [1.5, None, "grüße 🌍\0"]}, 2**70, 0, False, "", [], {}])
def test_any_json_value_arrives_as_it_was(stage, value):
    job_id = stage.client.submit(b"{}", reason="run", request=value, tenant="a:*")
    assert repr(stage.client.request(job_id, tenant="a:*")) == repr(value)
    assert stage.end().has_request
    assert stage.client.request(job_id, tenant="a:*") == value
    with pytest.raises(UnknownJobError):
        stage.client.request(job_id)


@pytest.mark.parametrize(
    "options",
    [
        *({"request": {SECRET: value}} for value in (float("nan"), b"", "\ud800", "x" * 2**20)),
        {"request": SECRET, "reason": "save"},
    ],
    ids=range(5),
)
def test_a_bad_request_is_refused_unquoted_and_leaves_nothing(stage, options):
    with pytest.raises(ArgumentError, match="`request`") as raised:
        stage.client.submit(b"{}", **{"reason": "run"} | options)
    assert SECRET not in str(raised.value)
    assert stage.keys("*") == []


def test_the_script_holds_other_producers_to_the_same_rules(stage):
    stage.redis.hset(f"{stage.prefix}:state", mapping={"max_request_bytes": 5, "format": FORMAT})
    assert raw_submit(stage, '"four"') == ["request", 5]
    assert "reason run" in str(raw_submit(stage, "1", reason="save"))
    assert "flow_id" in str(raw_submit(stage, "1", by_id=True))
    assert raw_submit(stage, "1", by_id=True, flow_id="f") == ["unknown-flow", "no-verdict"]
    assert stage.keys("tenant:*") == []
    assert raw_submit(stage, "{'a'") == ["accepted"]
    with pytest.raises(RequestLostError, match="not JSON"):
        stage.client.request("j")


@pytest.mark.parametrize("tenant", ["a%3ab", "%61", "a%", "a%2", "%FF", "%C3", "%ED%A0%80", "%C0%80", "é", "a b"])
def test_the_script_refuses_a_tenant_that_is_spelt_otherwise_than_in_our_keys(stage, tenant):
    stage.redis.set(f"{stage.prefix}:tenant:{tenant}:payload:j", "{}", ex=60)
    options = json.dumps({"prefix": stage.prefix, "ref": f"{tenant}:j", "reason": "save"})
    with pytest.raises(ResponseError, match="well-formed ref"):
        stage.redis.eval(producing.SUBMIT.text, 0, options)
    assert stage.keys("tenant:*") == []


@pytest.mark.parametrize("options", [{"flow_id": ""}, {"flow_id": None}, {"notify_queue": 5}, {"revision": 7}], ids=str)
def test_the_script_refuses_options_that_no_worker_could_use(stage, options):
    assert next(iter(options)) in str(raw_submit(stage, "1", **options))
    assert stage.keys("tenant:*") == []


def test_a_repeat_of_a_submit_leaves_its_request_kept(stage):
    def submit():
        stage.connection.run(producing.submit(stage.settings, b"{}", None, reason="run", request=1, job_id="j"))

    submit(), submit()
    (key,) = stage.keys("*:request:*")
    assert stage.redis.ttl(key) == -1
    stage.end(), submit()
    assert (stage.redis.ttl(key), stage.keys("*:payload:*")) == (-1, [])


@pytest.mark.parametrize("status", ["assembled", "rejected"])
def test_a_request_goes_when_the_last_group_acknowledges(stage, status):
    assert take(stage, "unread") is None
    plain, event = stage.ended(status), stage.ended(status, request="input")
    for group in ("quick", "slow", "unread"):
        take(stage, group).ack()
    held = take(stage, "slow")
    for acknowledge in (take(stage, "quick").ack, held.ack, lambda: take(stage, "unread").ack()):
        assert stage.client.request(event.job_id) == "input"
        acknowledge()
    with pytest.raises(RequestLostError):
        stage.client.request(event.job_id)
    assert stage.client.request(plain.job_id) is None


def test_no_group_takes_the_request_from_a_celery_task(stage):
    event = stage.ended(request="input", notify=("task", f"queue-{stage.prefix}"))
    take(stage, "audit").ack()
    assert stage.client.request(event.job_id) == "input"
    stage.client.drop_request(event.job_id)
    assert stage.keys("*:request:*") == []


@pytest.mark.parametrize("by_name", [True, False])
def test_a_celery_app_with_a_key_prefix_gets_its_task_and_can_put_it_back(stage, by_name):
    keyprefix = f"app-{stage.prefix}:"
    with Celery(
        broker=stage.url, broker_transport_options={"global_keyprefix": keyprefix}, set_as_current=False
    ) as app:

        @app.task(name="on_event", shared=False)
        def task(event):
            pass

        event = stage.ended(notify=("on_event", "jobs", keyprefix) if by_name else (task, "jobs"))
        with app.connection_for_read() as connection, connection.SimpleQueue("jobs") as queue:
            queue.get_nowait().requeue()
            message = queue.get_nowait()
            message.ack()
    assert (message.headers["task"], message.payload[0][0]["job_id"]) == ("on_event", event.job_id)


@pytest.mark.parametrize(
    "notify", [("task", "state", "{prefix}:"), ("task", "queue", 5), ("a", "b", "c", "d"), (5, "queue")]
)
def test_a_bad_notify_is_refused(stage, notify):
    with pytest.raises(ArgumentError):
        stage.client.submit(
            b"{}", notify=[each.format(prefix=stage.prefix) if isinstance(each, str) else each for each in notify]
        )


def revision_by_id(stage, flow_id="f", **options):
    stage.client.submit(flow_id=flow_id, reason="run", **options)
    job = stage.claim()
    assert job.known_flow.hash == f"hash{job.revision}"
    return job.revision


@pytest.mark.parametrize("order", permutations([1, 2, 3, 4]), ids=str)
def test_a_run_by_id_gets_the_newest_revision_that_assembled_whatever_the_order(stage, order):
    statuses, good = {1: "assembled", 2: "assembled", 3: "failed", 4: "rejected"}, []
    for revision in order:
        stage.ended(statuses[revision], flow_id="f", revision=revision)
        good += [revision] if statuses[revision] == "assembled" else []
        if good:
            assert revision_by_id(stage) == max(good)
        else:
            with pytest.raises(UnknownFlowError, match="no assembled revision"):
                revision_by_id(stage)
    with pytest.raises(UnknownFlowError, match="older"):
        revision_by_id(stage, revision=4)
    stage.ended(flow_id="f", revision=2**63 - 1)
    assert (revision_by_id(stage, revision=4), stage.keys("*:assembled:*")) == (2**63 - 1, [])


@pytest.mark.parametrize("order", permutations([1, 2, 3, 4]), ids=str)
def test_a_run_by_id_prefers_a_revision_that_can_run_whatever_the_order(stage, order):
    verdicts, seen = {1: {}, 2: {}, 3: {"runnable": False}, 4: {"status": "rejected"}}, set()
    for revision in order:
        stage.client.submit(b"{}", flow_id="f", revision=revision, reason="warmup")
        stage.end(**verdicts[revision])
        seen.add(revision)
        if seen != {4}:
            assert revision_by_id(stage) == max(seen & {1, 2} or {3})


def test_a_caller_can_insist_on_a_revision_that_is_known_to_fail(stage):
    stage.ended(flow_id="f", revision=1)
    stage.client.submit(b"{}", flow_id="f", revision=2)
    stage.end(runnable=False)
    assert (revision_by_id(stage), revision_by_id(stage, revision=2)) == (1, 2)


@pytest.mark.parametrize(("length", "lane"), [(1, "run"), (100, "large-run")])
def test_a_miss_of_assemble_is_served_like_a_run_request_but_is_none(stage, length, lane):
    with pytest.raises(TimeoutError):
        stage.client.assemble(chain(length), flow_id="f", timeout=0)
    stage.connection.run(removal.drop_latest(stage.settings, "f", None))
    job = stage.claim(lane)
    assert not job.is_superseded
    stage.end(job=job)
    assert take(stage, "scheduler").reason == "warmup"


@pytest.mark.parametrize("undoing", ["rejected again", "rejected late", "forbidden", "dropped", "evicted"])
def test_a_run_by_id_does_not_fall_back_on_what_no_longer_holds(stage, undoing):
    stage.ended(flow_id="f", revision=1)
    if undoing == "rejected again":
        stage.ended("rejected", flow_id="f", revision=1)
    stage.ended("rejected", flow_id="f", revision=2)
    if undoing == "rejected late":
        stage.ended("rejected", flow_id="f", revision=1)
    elif undoing == "forbidden":
        stage.client.submit(b"{}", flow_id="f", revision=3)
        stage.end("rejected", diagnostics=[diagnose("blocked-component", "")])
        stage.ended(flow_id="f", revision=1)
    elif undoing == "dropped":
        stage.connection.run(removal.drop_latest(stage.settings, "f", None))
        stage.ended("rejected", flow_id="f", revision=3)
    elif undoing == "evicted":
        stage.redis.delete(*stage.keys("*:entry:*"))
    with pytest.raises(UnknownFlowError):
        stage.client.submit(flow_id="f", reason="run", request=1)
    assert stage.keys("*:payload:*") + stage.keys("*:request:*") + stage.keys("*:job:*") == []


@pytest.mark.parametrize("options", [{}, {"flow_id": "f"}, {"reason": "run"}])
def test_a_flow_is_left_out_only_for_a_run_by_id(stage, options):
    with pytest.raises(ArgumentError, match="flow_id"):
        stage.client.submit(**options)


def test_a_run_by_id_reaches_its_scheduler_and_its_request_nobody_else(served, shared_worker, client, tenant):
    saved = ended(client, chain(), tenant, flow_id="a flow/1")

    async def run():
        async with AsyncClient(served.url) as other:
            options = {"reason": "run", "request": {"key": SECRET}, "notify": ("task", tenant), "tenant": tenant}
            event = await other.wait(await other.submit(flow_id="a flow/1", **options), tenant=tenant)
            assert await other.request(event.job_id, tenant=tenant) == {"key": SECRET}
            await other.drop_request(event.job_id, tenant=tenant)
            return event

    event = asyncio.run(run())
    same = ("status", "flow_hash", "environment", "flow_id", "revision", "name", "uses")
    assert [getattr(event, name) for name in same] == [getattr(saved, name) for name in same]
    assert (event.reason, event.cached, event.has_request, event.instantiated) == ("run", True, True, 0)
    assert client.latest("a flow/1", tenant=tenant) == saved
    eventually(lambda: event.job_id in shared_worker.logs())
    message = b64decode(json.loads(served.redis.rpop(tenant))["body"]).decode()
    assert SECRET not in shared_worker.logs() + message + call("results", "--json", redis_url=served.url).stdout


def test_a_run_by_id_uses_an_earlier_environments_graph_and_fails_clearly_without_it(served, client, tenant):
    saved = ended(client, chain(), tenant, flow_id="f")
    root = f"{PREFIX}:tenant:{tenant}"
    served.redis.rename(f"{root}:entry:{saved.environment}:{saved.flow_hash}", f"{root}:entry:old:{saved.flow_hash}")
    pointer = served.redis.get(f"{root}:latest:f").replace(saved.environment, "old")
    served.redis.set(f"{root}:latest:f", pointer, keepttl=True)
    event = ended(client, None, tenant, flow_id="f", reason="run")
    assert client.get(event.flow_hash, event.environment, tenant=tenant).graph
    served.redis.hset(f"{root}:entry:old:{saved.flow_hash}", "outcome", "damaged")
    event = ended(client, None, tenant, flow_id="f", reason="run")
    assert (event.status, "left the cache" in event.diagnostics[0].message) == ("failed", True)
