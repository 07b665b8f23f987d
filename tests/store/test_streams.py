"""Consumer groups, trimming and the backlog."""

import pytest

from flow_assembler import BacklogFullError
from tests.harness.processes import eventually

STREAM = "flow-assembler:results:failed"


def emit(client, count, reason="save"):
    """Ids of jobs that have ended, each with an event on the failure stream."""
    return [client.wait(client.submit(b"no flow", reason=reason), 60).job_id for _ in range(count)]


def consume(client, group, **options):
    seen = []
    for delivery in client.results(group, timeout=0.2, **options):
        seen.append(delivery.job_id)
        delivery.ack()
    return seen


def test_each_group_gets_each_event_once(client):
    jobs = emit(client, 3)
    assert [consume(client, group) for group in ("a", "b", "a")] == [jobs, jobs, []]


def test_a_dead_consumers_event_is_taken_over(client):
    jobs = emit(client, 2)
    assert next(client.results("group")).job_id == jobs[0]
    assert consume(client, "group") == jobs[1:]
    assert consume(client, "group", claim_after=0.1) == jobs[:1]


def test_a_consumer_that_returns_under_its_name_goes_on_where_it_was(client):
    jobs = emit(client, 2)
    next(client.results("group", consumer="me"))
    assert consume(client, "group", consumer="me") == jobs


def test_an_entry_that_is_no_event_is_skipped(served, client):
    served.redis.xadd(STREAM, {"event": "{"})
    jobs = emit(client, 1)
    assert consume(client, "group") == jobs


def test_trimming_stops_at_what_a_group_has_not_acknowledged(server, start_worker):
    start_worker(stream_length=3)
    client = server.client()
    emit(client, 5)
    assert server.redis.xlen(STREAM) == 3
    held = next(client.results("slow"))
    later = emit(client, 10)
    assert consume(client, "slow")[-10:] == later
    emit(client, 1)
    assert server.events()[0].job_id == held.job_id
    held.ack()
    emit(client, 2)
    assert server.redis.xlen(STREAM) == 3


def test_past_the_backlog_limit_only_run_requests_are_accepted(server, start_worker):
    start_worker(max_backlog=4)
    client = server.client()
    consume(client, "slow")
    emit(client, 4)
    for reason in ("save", "warmup"):
        with pytest.raises(BacklogFullError, match="'slow'"):
            emit(client, 1, reason)
    emit(client, 1, "run")
    assert len(consume(client, "slow")) == 5
    emit(client, 1)


def test_a_group_that_nobody_reads_is_dropped_with_a_warning(server, start_worker):
    worker = start_worker(group_idle_seconds=2, stream_length=1)
    client = server.client()
    consume(client, "forgotten")
    emit(client, 3)
    assert eventually(lambda: worker.records("group_dropped"))[0]["group"] == "forgotten"
    assert server.redis.xlen(STREAM) == 1
