"""Whose turn it is to reconcile, and one job for a save that is sent twice."""

import time

import pytest

from flow_assembler import RedisUnavailableError, Settings
from flow_assembler.store.jobs import producing
from flow_assembler.store.redis.connections import Connection
from flow_assembler.store.submissions import Identity, Record, Submissions, install_of
from tests.support.builder import chain


@pytest.fixture
def settings(server):
    return Settings(redis_url=server.url, redis_timeout_seconds=0.3)


def test_one_process_at_a_time_reconciles_and_no_request_is_lost(settings):
    run, submissions = Connection(settings).run, Submissions(settings, "install")
    assert run(submissions.turn("begin", "a", 60))
    assert not run(submissions.turn("begin", "b", 60))
    assert not run(submissions.turn("keep", "b", 60))
    run(submissions.request_pass())
    assert not run(submissions.turn("begin", "b", 60))
    assert run(submissions.turn("end", "a", 60))

    assert run(submissions.turn("begin", "b", 60))
    assert run(submissions.turn("end", "b", 60))
    assert not run(submissions.turn("begin", "a", 60))
    assert run(Submissions(settings, "another").turn("begin", "c", 60))


def test_the_turn_of_a_process_that_died_passes_on(settings):
    run, submissions = Connection(settings).run, Submissions(settings, "install")
    assert run(submissions.turn("begin", "a", 0.05))
    time.sleep(0.1)
    assert run(submissions.turn("begin", "b", 60))
    assert not run(submissions.turn("keep", "a", 60))


def test_each_langflow_has_submissions_of_its_own(settings):
    run, records = Connection(settings).run, {f"flow {n}": Record(tenant="t", revision=n) for n in range(2500)}
    run(Submissions(settings, "one").write(records))
    assert run(Submissions(settings, "one").read_all()) == records
    assert run(Submissions(settings, "another").read_all()) == {}


def test_a_save_whose_reply_was_lost_is_one_job(server, settings):
    run = Connection(settings, patience=0).run
    run(producing.submit(settings, chain(), "owner", flow_id="connects"))
    server.kill("SIGSTOP")  # What it is sent meanwhile, it runs when it wakes.
    with pytest.raises(RedisUnavailableError):
        run(producing.submit(settings, chain(), "owner", flow_id="f", job_id="once"))
    server.kill("SIGCONT")
    run(producing.submit(settings, chain(), "owner", flow_id="f", job_id="once"))
    assert server.redis.llen("flow-assembler:queue:save") == 2
    server.redis.flushall()


def test_a_langflow_finds_its_submissions_after_its_oldest_user_has_gone(settings):
    run = Connection(settings).run
    at_first = Identity("database", ["oldest", "second"], "first")
    assert run(install_of(settings, at_first)) == "first"
    run(Submissions(settings, "first").renew(at_first))
    assert run(install_of(settings, Identity("database", ["second", "third"], "later"))) == "first"
    assert run(install_of(settings, Identity("database", ["stranger"], "namesake"))) == "namesake"
    assert run(install_of(settings, Identity("another", ["oldest", "second"], "copy"))) == "copy"
