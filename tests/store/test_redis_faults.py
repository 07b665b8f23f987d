"""Redis restarts, is down, is full, or wants credentials."""

import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from flow_assembler import Client, RedisFullError, RedisRefusedError, RedisUnavailableError
from tests.harness import commands
from tests.harness.celery_fixtures import *  # noqa: F403
from tests.harness.processes import eventually
from tests.harness.servers import RedisServer, Worker, ended
from tests.support.builder import chain, codes, running


def test_worker_waiter_and_consumer_ride_out_a_restart_during_a_job(celery_setup, client, server, gate):
    job = client.submit(chain(1, code=running(gate.statements)))
    gate.wait_for(1)
    with ThreadPoolExecutor(2) as pool:
        waiter, consumer = pool.submit(client.wait, job, 90), pool.submit(next, client.results("group", timeout=90))
        celery_setup.broker.kill()
        celery_setup.worker.wait_for_log("redis_lost")
        celery_setup.broker.restart()
        gate.open()
        assert consumer.result().job_id == job
    assert server.events() == [waiter.result()]
    assert ended(client, chain()).status == "assembled"


def test_a_job_that_ends_during_a_long_outage_is_not_lost(celery_setup, client, server, gate):
    job = client.submit(chain(1, code=running(gate.statements)))
    gate.wait_for(1)
    celery_setup.broker.kill()
    gate.open()
    celery_setup.worker.wait_for_log("job_deferred")
    celery_setup.broker.restart()
    assert [client.wait(job, 30)] == server.events("assembled")


def test_a_worker_that_starts_before_redis_waits_for_it(server, tmp_path):
    server.kill()
    worker = Worker(tmp_path, server.url).launch()
    try:
        eventually(lambda: worker.records("redis_lost"))
        server.start()
        assert ended(server.client(), chain()).status == "assembled"
    finally:
        worker.teardown()


@pytest.mark.timeout(30)
@pytest.mark.parametrize("signal", ["SIGKILL", "SIGSTOP"])
def test_submit_raises_when_redis_is_down_or_silent(server, signal):
    server.kill(signal)
    try:
        with pytest.raises(RedisUnavailableError, match=f"127.0.0.1:{server.port}"):
            server.client().submit(chain())
    finally:
        server.kill()


@pytest.mark.parametrize("redis_options", [("--maxmemory", "8mb", "--maxmemory-policy", "volatile-lru")])
def test_a_full_redis_refuses_new_jobs_whole_and_keeps_the_old(server, start_worker):
    client, jobs = server.client(), []
    with pytest.raises(RedisFullError):
        for number in range(200):
            jobs.append(client.submit(chain(1, str(number)) | {"description": secrets.token_hex(100_000)}))
    assert len(server.redis.keys("*:payload:*")) == len(server.redis.keys("*:job:*")) == len(jobs) > 10
    start_worker()
    assert {client.wait(job, 60).status for job in jobs} == {"assembled"}


def test_a_redis_that_others_have_filled_refuses_a_job_and_still_serves_hits(celery_setup, client, server):
    client.assemble(chain())
    server.redis.config_set("maxmemory", 1)
    with pytest.raises(RedisFullError):
        client.submit(chain(3))
    assert client.assemble(chain()).cached
    server.redis.config_set("maxmemory", 0)
    assert ended(client, chain(3)).status == "assembled"


def test_an_evicted_payload_fails_its_job_with_a_hint(server, start_worker):
    job = server.client().submit(chain())
    server.redis.delete(*server.redis.keys("*:payload:*"))
    start_worker()
    event = server.client().wait(job, 60)
    assert codes(event) == ["internal-error"]
    assert "volatile-lru" in event.diagnostics[0].hint


def with_password(folder):
    return RedisServer(folder, "--requirepass", "s3cr@t/pw", url="redis://:s3cr%40t%2Fpw@127.0.0.1:{port}/3")


def on_a_socket(folder):
    return RedisServer(folder, "--port", "0", "--unixsocket", folder / "r.sock", url=f"unix://{folder}/r.sock?db=1")


def with_tls(folder):
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
    subprocess.run([*request.split(), "-addext", "subjectAltName=IP:127.0.0.1"], cwd=folder, check=True)
    options = "--port 0 --tls-port {port} --tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no"
    url = f"rediss://:s3cret@127.0.0.1:{{port}}?ssl_ca_certs={folder}/cert.pem"
    return RedisServer(folder, *options.split(), "--requirepass", "s3cret", url=url)


@pytest.mark.parametrize("make", [with_password, on_a_socket, with_tls])
def test_each_kind_of_address_works_and_no_password_is_shown(tmp_path_factory, make):
    folder = tmp_path_factory.mktemp("r")
    with make(folder) as server, Worker(folder, server.url, log_level="DEBUG") as worker:
        assert ended(server.client(), chain()).status == "assembled"
        server.restart()
        assert ended(server.client(), chain(3)).status == "assembled"
        status = commands.run("status", "--redis-url", server.url)
        assert status.returncode == 0
        assert "s3cr" not in worker.logs() + status.stdout + status.stderr
        assert server.leaked_keys() == []


def test_a_wrong_password_stops_the_worker_and_the_client(tmp_path):
    with with_password(tmp_path) as server:
        wrong = server.url.replace("pw", "typo")
        with pytest.raises(RedisRefusedError, match="password"):
            Client(wrong).submit(chain())
        done = commands.run("worker", redis_url=wrong)
        assert done.returncode == 3
        assert "refused the user or password" in done.stderr
        assert "typo" not in done.stderr


def test_an_untrusted_certificate_is_refused(tmp_path):
    with with_tls(tmp_path) as server, pytest.raises(RedisRefusedError, match="ssl_ca_certs"):
        Client(server.url.partition("?")[0]).submit(chain())
