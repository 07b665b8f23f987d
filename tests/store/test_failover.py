"""Redis is demoted, is busy, lacks replicas, or is replaced by its replica."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
import redis

from flow_assembler import (
    AsyncClient,
    Client,
    RedisRefusedError,
    RedisUnavailableError,
    Settings,
    SettingsError,
    WaitTimeoutError,
)
from flow_assembler.store.jobs import producing
from flow_assembler.store.redis import address
from flow_assembler.store.redis.connections import Connection
from tests.harness import commands
from tests.harness.processes import eventually
from tests.harness.proxy import Proxy
from tests.harness.replicated import SERVICE, Sentinel, Watched, follow, start_node
from tests.harness.servers import LightWorker, ended
from tests.store.conftest import Stage
from tests.store.test_redis_faults import with_tls
from tests.support.builder import chain, running


@contextmanager
def unused_port():
    """It is ours, and refuses connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextmanager
def demoted(server):
    with unused_port() as port:
        server.redis.replicaof("127.0.0.1", port)
        try:
            yield
        finally:
            server.redis.replicaof("no", "one")


@contextmanager
def short_of_replicas(server):
    server.redis.config_set("min-replicas-to-write", 1)
    try:
        yield
    finally:
        server.redis.config_set("min-replicas-to-write", 0)


@contextmanager
def busy(server):
    def spin():
        with suppress(redis.ResponseError):
            server.binary().eval("local at = redis.call('TIME')[1] while redis.call('TIME')[1] - at < 60 do end", 0)

    server.redis.config_set("busy-reply-threshold", 100)
    (script := threading.Thread(target=spin)).start()
    yield
    server.redis.script_kill()
    script.join()


@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (demoted, "READONLY"),
        pytest.param(short_of_replicas, "NOREPLICAS", marks=pytest.mark.long),
        pytest.param(busy, "BUSY", marks=pytest.mark.long),
    ],
)
def test_worker_waiter_and_consumer_ride_out_a_refusal(server, start_worker, gate, fault, code):
    worker, client = start_worker(), server.client(redis_timeout_seconds=1)
    job = client.submit(chain(1, code=running(gate.statements)))
    gate.wait_for(1)
    with ThreadPoolExecutor(2) as threads:
        waiter = threads.submit(client.wait, job, 90)
        consumer = threads.submit(next, client.results("group", timeout=90))
        eventually(lambda: server.redis.info("clients")["blocked_clients"] >= 3)
        with fault(server):
            eventually(lambda: worker.records("redis_lost"))
            gate.open()
            with pytest.raises(RedisUnavailableError, match=code):
                server.client(redis_timeout_seconds=2).submit(chain())
        assert consumer.result().job_id == job
    assert server.events() == [waiter.result()]
    assert ended(client, chain()).status == "assembled"
    assert "Traceback" not in worker.logs()
    assert "critical" not in worker.logs().lower()


@pytest.fixture
def pair(tmp_path):
    with ExitStack() as stack:
        primary, replica = (start_node(stack, tmp_path / name) for name in ("primary", "replica"))
        follow(replica, primary)
        yield primary, replica


@contextmanager
def paused(server):
    server.kill("SIGSTOP")
    try:
        yield
    finally:
        server.kill("SIGCONT")


def calls(server, command):
    return server.redis.info("commandstats").get(f"cmdstat_{command}", {"calls": 0})["calls"]


def test_a_submit_and_a_job_s_end_return_only_when_a_replica_has_them(pair):
    primary, replica = pair
    stage = Stage(primary)
    with ThreadPoolExecutor(1) as thread:
        for step, kind in ((lambda: stage.client.submit(b"{}"), "job"), (stage.end, "outcome")):
            before = calls(primary, "wait")
            with paused(replica):
                call = thread.submit(step)
                eventually(lambda before=before: calls(primary, "wait") > before + 1)
                assert not call.done()
            call.result()
            assert replica.redis.keys(f"*:{kind}:*")


def test_a_silent_replica_fails_a_submit_and_its_repeat_until_the_primary_drops_it(pair):
    primary, replica = pair
    client = primary.client(redis_timeout_seconds=1)
    with paused(replica):
        for _ in range(2):  # The second changes nothing in Redis.
            with closing(Connection(client.settings)) as new, pytest.raises(RedisUnavailableError, match="a replica"):
                new.run(producing.submit(client.settings, b"{}", None, job_id="job"))
        assert primary.client(redis_wait_for_replica=False).submit(b"{}")
        primary.redis.client_kill_filter(_type="slave")
        assert client.submit(b"{}")


def test_without_replicas_nothing_waits(stage, lone_redis):
    stage.ended()
    assert calls(lone_redis, "wait") == 0


def test_a_redis_that_forbids_waiting_still_takes_jobs_with_one_warning(pair, caplog):
    primary, _ = pair
    primary.redis.execute_command("ACL", "SETUSER", "default", "-wait")
    client = primary.client()
    assert client.submit(b"{}") != client.submit(b"{}")
    assert caplog.text.count("do not wait for a replica") == 1


def test_a_name_that_moves_to_the_new_primary_is_followed(pair):
    """As with a hosted Redis: connections that are open stay with the old primary, which knows nothing of new jobs."""
    old, new = pair
    with Proxy(old.port) as name, Client(name.url) as waiter, Client(name.url) as producer:
        assert waiter.latest("flow") is producer.latest("flow") is None
        new.redis.replicaof("no", "one")
        name.target = new.port
        with demoted(old):
            job = producer.submit(b"{}")
            with pytest.raises(WaitTimeoutError):
                waiter.wait(job, 0.5)
        assert new.redis.keys(f"*:job:{job}")


@pytest.mark.parametrize("nodes", [2, 3])
def test_a_planned_failover_loses_no_accepted_job(tmp_path, nodes):
    """The old primary goes on taking writes, which nothing will ever copy."""
    watched = Watched(tmp_path, nodes=nodes, down_after_ms=30_000)
    with watched, watched.client(redis_timeout_seconds=20) as client:
        old, accepted = watched.primary, [client.submit(b"{}")]
        watched.sentinels[0].redis.execute_command("SENTINEL", "FAILOVER", SERVICE)
        eventually(lambda: accepted.append(client.submit(b"{}")) or watched.primary is not old, interval=0.01)
        accepted.append(client.submit(b"{}"))
        assert {key.rpartition(":")[2] for key in watched.primary.redis.keys("*:job:*")} == set(accepted)


@pytest.mark.long
def test_an_idle_worker_leaves_a_former_primary_that_still_answers(tmp_path, shared_fork_server):
    with Watched(tmp_path, down_after_ms=30_000) as watched, LightWorker(tmp_path, watched.url, shared_fork_server):
        old = watched.primary
        old.redis.execute_command("ACL", "SETUSER", "default", "-slaveof", "-replicaof")  # It is never demoted.
        watched.sentinels[0].redis.execute_command("SENTINEL", "FAILOVER", SERVICE)
        new = watched.await_promotion(old)
        assert [ended(watched.client(), chain())] == new.events()
        assert old.redis.role()[0] == "master"


@pytest.mark.parametrize("signal", ["SIGKILL", pytest.param("SIGSTOP", marks=pytest.mark.long)])
def test_everything_follows_the_sentinels_to_a_new_primary(tmp_path, shared_fork_server, gate, signal):
    async def wait(job):
        async with AsyncClient(watched.url) as client:
            return await client.wait(job, 120)

    with (
        Watched(tmp_path, down_after_ms=1500 if signal == "SIGKILL" else 3000) as watched,
        LightWorker(tmp_path, watched.url, shared_fork_server) as worker,
        ThreadPoolExecutor(3) as threads,
    ):
        client, old = watched.client(), watched.primary
        job = client.submit(chain(1, code=running(gate.statements)))
        gate.wait_for(1)
        waiters = [threads.submit(client.wait, job, 120), threads.submit(asyncio.run, wait(job))]
        consumer = threads.submit(next, client.results("group", timeout=120))
        eventually(lambda: old.redis.info("clients")["blocked_clients"] >= 4)
        old.kill(signal)
        try:
            gate.open()
            new = watched.await_promotion(old)
            assert consumer.result().job_id == job
            assert [waiter.result() for waiter in waiters] == 2 * new.events()
            assert ended(client, chain()).status == "assembled"
        finally:
            old.kill()
        status = commands.call("status", "--redis-url", watched.url)
        assert (status.returncode, worker.status, new.leaked_keys()) == (0, "running", [])
        assert f"/{SERVICE}" in status.stdout


@pytest.mark.long
def test_sentinels_with_tls_and_passwords_of_which_one_is_down(tmp_path):
    async def submit(url):
        async with AsyncClient(url) as client:
            return await client.submit(b"{}")

    with with_tls(tmp_path) as server:
        files = [f"tls-{kind}-file {tmp_path}/{kind}.pem" for kind in ("cert", "key")]
        lines = [*files, f"tls-ca-cert-file {tmp_path}/cert.pem", "port 0", "tls-port {port}", "tls-auth-clients no"]
        lines += ["tls-replication yes", "requirepass s3cr@t", f"sentinel auth-pass {SERVICE} s3cret"]
        with Sentinel(tmp_path / "sentinel", server, 1, 30_000, lines) as sentinel, unused_port() as down:
            start = f"rediss+sentinel://:s3cret@127.0.0.1:{down},127.0.0.1:{sentinel.port}/{SERVICE}/2"
            url = f"{start}?ssl_ca_certs={tmp_path}/cert.pem&ssl_cert_reqs=CERT_REQUIRED&sentinel_password=s3cr%40t"
            assert Client(url).submit(b"{}") != asyncio.run(submit(url))
            assert server.redis.info("keyspace").keys() == {"db2"}
            for wrong, error, said in (
                (url + "typo", RedisRefusedError, "sentinel_password"),
                (start, RedisUnavailableError, "ssl_ca_certs"),
                (url.replace(f"/{SERVICE}/2", "/other"), RedisUnavailableError, "service's name"),
            ):
                with pytest.raises(error, match=said) as caught:
                    Client(settings=Settings(redis_url=wrong, redis_timeout_seconds=2)).submit(b"{}")
                assert "s3cr" not in str(caught.value)


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("redis+sentinel://a/main", "a:26379/main"),
        ("redis+sentinel://u:p%40ss@a:1,b:2/main/3?sentinel_password=other", "a:1,b:2/main/3"),
        ("rediss+sentinel://[::1]:1,[::1]:2/my%20main/?ssl_cert_reqs=CERT_NONE", "::1:1,::1:2/my main"),
        *(
            (f"redis+sentinel://{rest}", None)
            for rest in ("a:1", "a:1/", "/main", "a:1,/main", "a:x/main", "a/main/x", ":p/ss@a/main", "a/main?typo=1")
        ),
    ],
)
def test_a_sentinel_url_is_shown_without_its_passwords_or_is_refused(url, shown):
    """Making a client connects to nothing."""
    if shown:
        assert address.describe(Client(url).settings) == shown
        return
    with pytest.raises(SettingsError, match=r"redis\+sentinel://\["):
        Client(url)
