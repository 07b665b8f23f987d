"""Whatever happens to a worker, each accepted job ends once."""

import os
import signal

import pytest

from tests.harness.celery_fixtures import *  # noqa: F403
from tests.harness.processes import eventually, is_gone
from tests.harness.servers import ended
from tests.support.builder import chain, codes, running


def held_job(client, gate):
    job = client.submit(chain(1, code=running(gate.statements)))
    gate.wait_for(1)
    return job


def assert_ends_once(client, server, job, timeout=60):
    event = client.wait(job, timeout)
    assert event.status == "assembled"
    assert [each for each in server.events() if each.job_id == job] == [event]


def test_a_kill_just_after_brpop_loses_nothing(celery_setup, client, server):
    def stop_inside_brpop():
        celery_setup.worker.kill("SIGCONT")
        celery_setup.worker.kill("SIGSTOP")
        return any(each["cmd"] == "brpop" and "b" in each["flags"] for each in server.redis.client_list())

    def submit_into_its_socket():
        eventually(stop_inside_brpop)
        job = client.submit(chain())
        return server.redis.llen("flow-assembler:queue:save") == 0 and job

    job = eventually(submit_into_its_socket)
    celery_setup.worker.kill()
    assert server.redis.hget(f"flow-assembler:tenant:default:job:{job}", "state") == "queued"
    celery_setup.worker.restart()
    assert_ends_once(client, server, job)
    celery_setup.worker.wait_for_log("job_requeued")


@pytest.mark.parametrize("worker_settings", [{}])
@pytest.mark.long
def test_on_default_settings_a_killed_workers_job_is_taken_up_within_30_s(
    celery_setup, client, server, gate, start_worker
):
    job = held_job(client, gate)
    start_worker()
    celery_setup.worker.kill()
    gate.open()
    assert_ends_once(client, server, job, timeout=30)


def test_a_killed_pool_process_is_replaced_and_its_job_runs_again(celery_setup, client, server, gate):
    job = held_job(client, gate)
    for process in celery_setup.worker.container.pool():
        process.kill()
    gate.wait_for(2)
    gate.open()
    assert_ends_once(client, server, job)


def test_a_job_that_keeps_killing_workers_fails_after_three_tries(celery_setup, client, server, gate):
    job = client.submit(chain(1, code=running(gate.statements)))
    for attempt in (1, 2, 3):
        gate.wait_for(attempt)
        celery_setup.worker.kill()
        celery_setup.worker.restart()
    event = client.wait(job, 60)
    assert (event.status, codes(event), gate.runs) == ("failed", ["attempts-exhausted"], 3)
    assert server.events("failed") == [event]


def test_a_job_that_runs_twice_publishes_once(celery_setup, client, server, gate, start_worker):
    job = held_job(client, gate)
    frozen = celery_setup.worker.container.family()
    for process in frozen:
        process.suspend()
    try:
        start_worker(lease_seconds=3)
        gate.wait_for(2)
        gate.open()
        client.wait(job, 60)
    finally:
        for process in frozen:
            process.resume()
    celery_setup.worker.wait_for_log("job_repeated")
    assert_ends_once(client, server, job)


@pytest.mark.parametrize("worker_settings", [{"lease_seconds": 2}])
def test_a_job_that_outlasts_its_lease_runs_once(celery_setup, client, server):
    event = ended(client, chain(1, code=running("import time; time.sleep(6)")))
    assert event.status == "assembled"
    celery_setup.worker.assert_log_does_not_exist("job_requeued")


def test_followers_outlive_their_leader(celery_setup, client, server, gate):
    jobs = [held_job(client, gate) for _ in range(3)]
    celery_setup.worker.kill()
    gate.open()
    celery_setup.worker.restart()
    for job in jobs:
        assert_ends_once(client, server, job)


def test_a_queue_that_was_deleted_is_filled_again(celery_setup, client, server):
    celery_setup.worker.kill()
    jobs = [client.submit(chain(length)) for length in (1, 2)]
    server.redis.delete("flow-assembler:queue:save")
    celery_setup.worker.restart()
    for job in jobs:
        assert_ends_once(client, server, job)


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("worker_settings", [{"whole": True, "lease_seconds": 3}])
def test_sigterm_finishes_the_running_job(celery_setup, client, server, gate, send):
    job, worker = held_job(client, gate), celery_setup.worker.container
    send(worker.process.pid, signal.SIGTERM)
    celery_setup.worker.wait_for_log("worker_stopping")
    gate.open()
    assert worker.process.wait(60) == 0
    assert_ends_once(client, server, job, timeout=0)
    assert gate.runs == 1


@pytest.mark.parametrize("worker_settings", [{"whole": True, "lease_seconds": 3}])
@pytest.mark.usefixtures("shared_fork_server", "fresh_python")
@pytest.mark.long
def test_no_process_outlives_a_killed_worker(celery_setup, client, gate, start_worker):
    escaping = 'import subprocess; subprocess.Popen(["sleep", "600"], start_new_session=True)\n'
    job = client.submit(chain(1, code=running(escaping + gate.statements)))
    gate.wait_for(1)
    family = celery_setup.worker.container.family()
    assert "sleep" in [process.name() for process in family]
    celery_setup.worker.kill()
    eventually(lambda: all(map(is_gone, family)), 15)
    gate.open()
    start_worker()
    client.wait(job, 60)


@pytest.mark.parametrize("worker_settings", [{"whole": True, "lease_seconds": 3}])
def test_a_killed_fork_server_is_started_again_and_the_flow_is_not_blamed(celery_setup, client, server, gate):
    job = held_job(client, gate)
    celery_setup.worker.container.fork_server().kill()
    gate.open()
    assert_ends_once(client, server, job)
    assert ended(client, chain()).status == "assembled"
    celery_setup.worker.wait_for_log("fork_server_restart")
