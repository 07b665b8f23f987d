"""Whose turn it is to reconcile, and one job for a save that is sent twice."""

import time

import pytest

from flow_assembler import RedisUnavailableError, Settings
from flow_assembler.store import jobs
from flow_assembler.store.connections import Connection
from flow_assembler.store.ledger import Ledger, Record
from tests.support.builder import chain


@pytest.fixture
def settings(server):
    return Settings(redis_url=server.url, redis_timeout_seconds=0.3)


def test_one_process_at_a_time_reconciles_and_no_request_is_lost(settings):
    run, ledger = Connection(settings).run, Ledger(settings, "install")
    assert run(ledger.turn("begin", "a", 60))
    assert not run(ledger.turn("begin", "b", 60))
    assert not run(ledger.turn("keep", "b", 60))
    run(ledger.request_pass())
    assert not run(ledger.turn("begin", "b", 60))
    assert run(ledger.turn("end", "a", 60))

    assert run(ledger.turn("begin", "b", 60))
    assert run(ledger.turn("end", "b", 60))
    assert not run(ledger.turn("begin", "a", 60))
    assert run(Ledger(settings, "another").turn("begin", "c", 60))


def test_the_turn_of_a_process_that_died_passes_on(settings):
    run, ledger = Connection(settings).run, Ledger(settings, "install")
    assert run(ledger.turn("begin", "a", 0.05))
    time.sleep(0.1)
    assert run(ledger.turn("begin", "b", 60))
    assert not run(ledger.turn("keep", "a", 60))


def test_each_langflow_has_a_ledger_of_its_own(settings):
    run, records = Connection(settings).run, {f"flow {n}": Record(tenant="t", revision=n) for n in range(2500)}
    run(Ledger(settings, "one").write(records))
    assert run(Ledger(settings, "one").read_all()) == records
    assert run(Ledger(settings, "another").read_all()) == {}


def test_a_save_whose_reply_was_lost_is_one_job(server, settings):
    run = Connection(settings, patience=0).run
    run(jobs.submit(settings, chain(), "owner", flow_id="connects"))
    server.kill("SIGSTOP")  # What it is sent meanwhile, it runs when it wakes.
    with pytest.raises(RedisUnavailableError):
        run(jobs.submit(settings, chain(), "owner", flow_id="f", job_id="once"))
    server.kill("SIGCONT")
    run(jobs.submit(settings, chain(), "owner", flow_id="f", job_id="once"))
    assert server.redis.llen("flow-assembler:queue:save") == 2
    server.redis.flushall()
