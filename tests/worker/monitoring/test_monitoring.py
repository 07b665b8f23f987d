"""Metrics, probes and logs."""

import json

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.celery_fixtures import *  # noqa: F403
from tests.harness.commands import call
from tests.harness.processes import eventually
from tests.harness.servers import ended
from tests.support.builder import chain, running


@pytest.fixture
def worker_settings():
    return {"stall_seconds": 3}


@pytest.fixture
def worker(celery_setup):
    worker = celery_setup.worker.container
    eventually(lambda: probes(worker) == (200, 200))
    return worker


def get(worker, path):
    return httpx.get(f"http://127.0.0.1:{worker.port}{path}", trust_env=False)


def probes(worker):
    return get(worker, "/livez").status_code, get(worker, "/readyz").status_code


def metrics(worker):
    samples = (
        each for family in text_string_to_metric_families(get(worker, "/metrics").text) for each in family.samples
    )
    return {(each.name.removeprefix("flow_assembler_"), *each.labels.values()): each.value for each in samples}


def test_metrics_count_for_the_whole_worker(worker, client):
    next(client.results("slow", timeout=0), None)
    for saved in (chain(), chain(), b"{", chain(1, code=running("import os; os._exit(1)"))):
        ended(client, saved)
    eventually(lambda: metrics(worker)["jobs_total", "save", "failed"])
    expected = {
        ("jobs_total", "save", "assembled"): 2,
        ("jobs_total", "save", "rejected"): 1,
        ("cache_lookups_total", "hit"): 1,
        ("cache_lookups_total", "miss"): 2,
        ("step_seconds_count", "instantiate"): 2,
        ("child_restarts_total", "fault"): 1,
        ("stream_backlog", "slow", "failed"): 2,
        ("queue_depth", "save"): 0,
    }
    found = metrics(worker)
    assert {key: found.get(key) for key in expected} == expected


def test_flows_are_counted_by_verdict(server, start_worker):
    worker = start_worker()
    with server.client() as client:
        doomed = chain(1, code=running("def join(self) -> Message:\n    return Mesage()"))
        for number, saved in enumerate((chain(), chain(3), doomed, b"{")):
            ended(client, saved, flow_id=str(number))
    counts = {key[1]: count for key, count in metrics(worker).items() if key[0] == "flows"}
    assert counts == {"runnable": 2, "will_fail": 1, "broken": 1, "not_checked": 0}


def test_a_worker_sets_aside_and_counts_what_a_raw_consumer_never_acknowledges(server, start_worker):
    client, stream = server.client(), "flow-assembler:results:failed"
    worker = start_worker(group_idle_seconds=8, max_deliveries=1)
    event = ended(client, b"{")
    next(client.results("slow"))
    server.redis.xautoclaim(stream, "slow", "raw", 0)
    assert eventually(lambda: worker.records("dead_letter"))[0]["job_id"] == event.job_id
    assert metrics(worker)[("dead_letters",)] == 1


def test_each_log_line_is_json_and_a_jobs_names_it(worker, client):
    event = ended(client, chain(), flow_id="line\nbreak")
    eventually(lambda: worker.records("job_ended"))
    assert all(json.loads(line)["level"] for line in worker.logs().splitlines())
    (record,) = worker.records("job_ended")
    assert (record["job_id"], record["flow_hash"], record["flow_id"]) == (event.job_id, event.flow_hash, "line\nbreak")


def test_the_probes_fail_when_a_live_worker_stops_consuming(worker, client):
    pool = worker.pool()
    for process in pool:
        process.suspend()
    try:
        jobs = [client.submit(chain(length)) for length in (1, 2, 3)]
        eventually(lambda: probes(worker) == (503, 503))
        found = metrics(worker)
        assert found["queue_depth", "save"] >= 1
        assert found["queue_age_seconds", "save"] > 0
    finally:
        for process in pool:
            process.resume()
    assert [client.wait(job, 60).status for job in jobs] == ["assembled"] * 3
    eventually(lambda: probes(worker) == (200, 200))


def test_long_jobs_in_every_slot_are_no_stall(worker, client):
    jobs = [client.submit(chain(1, text, code=running("import time; time.sleep(7)"))) for text in "ab"]
    seen = set()
    eventually(lambda: seen.add(probes(worker)) or len(worker.records("job_ended")) == len(jobs))
    assert seen == {(200, 200)}


def test_without_redis_a_worker_is_live_and_not_ready(celery_setup, worker):
    celery_setup.broker.kill()
    eventually(lambda: probes(worker) == (200, 503))
    assert metrics(worker)["redis_up",] == 0
    celery_setup.broker.restart()
    eventually(lambda: probes(worker) == (200, 200))


def test_status_and_the_metrics_say_what_holds_the_memory(server, start_worker):
    client, worker = server.client(), start_worker(redis_memory_bytes=400_000)
    for number in range(5):
        ended(client, chain(1, str(number) * 10_000), "team-a", flow_id=str(number))
    next(client.results("stopped", timeout=0))
    ended(client, chain(1), "team-a", reason="run", request="x" * 250_000)
    eventually(lambda: metrics(worker)["graphs_evicted_total",] == 5)
    found = metrics(worker)
    held = {key[1]: size for key, size in found.items() if key[0] == "memory_bytes"}
    assert (max(held, key=held.get), found["memory_limit_bytes",]) == ("requests", 400_000)
    shown = " ".join(call("status", redis_url=server.url).stdout.split())
    expected = ("Kept requests 2", "5 latest graphs evicted", "Most 'team-a'", "the largest part is requests")
    assert [each for each in expected if each not in shown] == []
