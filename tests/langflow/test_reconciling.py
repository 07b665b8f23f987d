"""What the plugin mends by itself, on a real server."""

import json
import sqlite3
import time
import uuid
from contextlib import closing, contextmanager

import pytest

from flow_assembler import flow_hash
from tests.harness.processes import eventually
from tests.harness.servers import LightWorker, ended
from tests.store.test_failover import demoted
from tests.support.builder import chain, running

pytestmark = pytest.mark.usefixtures("few_flows")


@contextmanager
def stopped(process):
    process.teardown()
    try:
        yield
    finally:
        process.start()


@pytest.fixture
def reconcile(langflow_redis):
    """Lets the interval run out, and waits for the pass and its jobs."""
    redis = langflow_redis.redis

    def has_ended():
        return [key for key in redis.keys("*:langflow:*:checked") if redis.ttl(key) > 100] and not redis.keys("*:job:*")

    def reconcile():
        redis.delete(*eventually(lambda: has_ended() and redis.keys("*:langflow:*:checked")))
        eventually(has_ended)

    return reconcile


def behind_its_back(langflow, statement, flow_id):
    with closing(sqlite3.connect(langflow.database, timeout=30)) as database, database:
        assert database.execute(statement + " WHERE id = ?", [uuid.UUID(flow_id).hex]).rowcount == 1


def test_a_pass_touches_only_what_has_changed(langflow, langflow_redis, author, latest, reconcile):
    reconcile()  # A pass that is under way could come to a new flow before its save is submitted.
    unchanged, changed, gone = (author.create(chain(1, uuid.uuid4().hex)) for _ in range(3))
    author.verdict(unchanged)
    foreign = ended(langflow_redis.client(), chain(), author.id, flow_id=str(uuid.uuid4()))
    reconcile()
    before = {event.job_id for event in langflow_redis.events()}
    behind_its_back(langflow, "UPDATE flow SET name = 'Changed', updated_at = '2001-01-01 00:00:00.000000'", changed)
    behind_its_back(langflow, "DELETE FROM flow", gone)
    assert author.call("GET", f"flow-assembler/flows/{changed}")["pending"]

    reconcile()
    news = [event for event in langflow_redis.events() if event.job_id not in before]
    assert [(event.flow_id, event.reason) for event in news] == [(changed, "warmup")]
    assert latest(author, changed).name == "Changed"
    assert (latest(author, gone), latest(author, foreign.flow_id)) == (None, foreign)
    assert latest(author, unchanged).reason == "save"


def test_flows_that_an_earlier_release_submitted_are_taken_over_as_they_are(langflow_redis, author, latest, reconcile):
    flow_id = author.create(chain(1, "taken over"))
    reconcile()
    event = latest(author, flow_id)
    (submissions,) = langflow_redis.redis.keys("*:langflow:*:flows")
    assert langflow_redis.redis.hdel(submissions, flow_id)
    reconcile()
    assert latest(author, flow_id) == event
    author.call("DELETE", f"flows/{flow_id}")
    eventually(lambda: not latest(author, flow_id))


def test_a_redis_that_lost_its_data_is_filled_again_for_all_users(langflow_redis, author, admin, latest):
    flows = {user: user.create(chain(1, "lost")) for user in (author, admin)}
    for user, flow_id in flows.items():
        user.verdict(flow_id)
    eventually(lambda: not langflow_redis.redis.keys("*:job:*"))
    langflow_redis.redis.flushall()
    for user, flow_id in flows.items():
        assert user.verdict(flow_id)["status"] == "assembled"
        assert latest(user, flow_id).reason == "warmup"


def test_new_workers_give_new_verdicts(langflow_redis, langflow_worker, shared_fork_server, author, tmp_path):
    flow_id = author.create(chain(1, "for new workers"))
    assert author.verdict(flow_id)["status"] == "assembled"
    with (
        stopped(langflow_worker),
        LightWorker(tmp_path, langflow_redis.url, shared_fork_server, blocked_components="Step"),
    ):
        eventually(lambda: author.verdict(flow_id)["status"] == "rejected")
    eventually(lambda: author.verdict(flow_id)["status"] == "assembled")


def test_a_flow_that_crashes_its_child_is_not_tried_in_every_pass(author, latest, reconcile):
    flow_id = author.create(chain(1, code=running("import os; os._exit(3)")))
    try:
        assert author.verdict(flow_id)["status"] == "failed"
        event = latest(author, flow_id)
        reconcile()
        assert latest(author, flow_id) == event
    finally:
        author.call("DELETE", f"flows/{flow_id}")


def test_a_rejection_that_may_pass_is_tried_again_ever_less_often(langflow_redis, author, latest, reconcile, tmp_path):
    redis = langflow_redis.redis

    def status_after(seconds):
        (submissions,) = redis.keys("*:langflow:*:flows")
        record = json.loads(redis.hget(submissions, flow_id))
        redis.hset(submissions, flow_id, json.dumps(record | {"submitted_at": time.time() - seconds}))
        redis.delete("nothing", *redis.keys(f"*:entry:*:{latest(author, flow_id).flow_hash}"))
        reconcile()
        return latest(author, flow_id).status

    flow_id = author.create(chain(1, code=running(f"open({str(tmp_path / 'mounted')!r}).close()")))
    assert author.verdict(flow_id)["status"] == "rejected"
    reconcile()
    assert (status_after(31), latest(author, flow_id).reason) == ("rejected", "warmup")
    (tmp_path / "mounted").touch()
    assert [status_after(seconds) for seconds in (31, 250)] == ["rejected", "assembled"]


def test_with_redis_and_workers_down_langflow_goes_on_and_catches_up(langflow, langflow_redis, langflow_worker, author):
    flow_id, after = author.create(chain(1, "before")), chain(1, "after")
    author.verdict(flow_id)
    with stopped(langflow_worker):
        assert "No worker is running" in author.http.get("flow-assembler/").text
        with stopped(langflow_redis):
            assert author.save(flow_id, after)["data"]["nodes"] == after["data"]["nodes"]
            assert author.run(flow_id, {"output_type": "debug"}).is_success
            for path in ("", f"flows/{flow_id}", f"flows/{flow_id}/page"):
                answer = author.http.get(f"flow-assembler/{path}")
                assert (answer.status_code, "cannot reach its Redis" in answer.text) == (503, True)
                assert str(langflow_redis.port) not in answer.text
            eventually(lambda: f"did not submit flow {flow_id}" in langflow.logs())
        verdict = author.call("GET", f"flow-assembler/flows/{flow_id}")
        assert (verdict["status"], verdict["current"], verdict["pending"]) == ("assembled", False, True)
    assert author.verdict(flow_id)["flow_hash"] == flow_hash(after)


@pytest.mark.long
def test_a_save_during_a_failover_gets_its_verdict(langflow_redis, langflow_worker, author, latest):
    with demoted(langflow_redis):
        flow_id = author.create(chain(1, uuid.uuid4().hex))
        eventually(lambda: "READONLY" in langflow_worker.logs())
    assert eventually(lambda: latest(author, flow_id), 120).status == "assembled"
