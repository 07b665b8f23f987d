"""The network between us and Redis forgets idle connections, or is slow."""

import asyncio
import base64
import random
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from flow_assembler import AsyncClient, Client
from flow_assembler.settings import MIB
from flow_assembler.store.redis import link, pools
from flow_assembler.store.redis.connections import AsyncConnection, Connection
from flow_assembler.store.redis.operations import ask
from tests.harness.proxy import Proxy
from tests.harness.servers import LightWorker, ended
from tests.store.test_pool import through
from tests.support.builder import chain


@pytest.mark.parametrize("checked_after", [0.001, 60])
def test_a_call_succeeds_after_a_nat_has_dropped_all_connections(stage, lone_redis, monkeypatch, checked_after):
    monkeypatch.setattr(link, "_HEALTH_CHECK_SECONDS", checked_after)
    event = stage.ended(flow_id="flow")

    async def main(settings):
        async with AsyncClient(settings=settings) as client:
            await asyncio.gather(*(client.latest("flow") for _ in range(10)))
            proxy.forget()
            return [await client.latest("flow") for _ in range(10)]

    with Proxy(lone_redis.port) as proxy:
        settings = through(proxy, stage, redis_timeout_seconds=1)
        assert asyncio.run(main(settings)) == [event] * 10
        with Client(settings=settings) as client, ThreadPoolExecutor(10) as threads:
            list(threads.map(client.latest, ["flow"] * 30))
            proxy.forget()
            job = client.submit(b"{}")
            assert [client.latest("flow") for _ in range(10)] == [event] * 10
    assert stage.end().job_id == job
    assert stage.keys("queue:*") == []


def test_the_kernel_probes_an_idle_connection_within_a_minute(stage):
    with closing(pools.make_pool(stage.settings)) as pool:
        own = pool.get_connection()._sock
        assert own.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert own.getsockopt(socket.IPPROTO_TCP, getattr(socket, "TCP_KEEPIDLE", None) or socket.TCP_KEEPALIVE) < 60


@pytest.mark.long
def test_a_worker_goes_on_after_a_nat_has_dropped_its_connections(server, tmp_path, shared_fork_server):
    with Proxy(server.port) as proxy, LightWorker(tmp_path, proxy.url, shared_fork_server) as worker:
        assert ended(server.client(), chain()).status == "assembled"
        proxy.forget()
        assert ended(server.client(), chain(3)).status == "assembled"
        assert not worker.records("job_deferred")


def test_a_transfer_may_take_longer_than_the_timeout(stage, lone_redis):
    """Each takes over 3 s, against a timeout of 2 s."""
    value, key = bytes(40 * MIB), f"{stage.prefix}:value"

    def there_and_back(name):
        yield from ask(("SET", key + name, value))
        return (yield from ask(("GETDEL", key + name), reply_bytes=len(value))) == value

    async def main(connection):
        try:
            return await connection.run(there_and_back("async"))
        finally:
            await connection.close()

    with Proxy(lone_redis.port, 100e6) as proxy, ThreadPoolExecutor(1) as thread:
        settings = through(proxy, stage, redis_timeout_seconds=2)
        other = thread.submit(asyncio.run, main(AsyncConnection(settings)))
        with closing(Connection(settings)) as connection:
            assert connection.run(there_and_back("blocking"))
        assert other.result()


@pytest.mark.long
def test_a_flow_of_80_mib_gets_through_100_mbit(server, tmp_path, shared_fork_server):
    flow = chain(1, base64.b64encode(random.Random(0).randbytes(60 * MIB)).decode())  # It hardly compresses.

    async def read(flow_hash):
        async with AsyncClient(proxy.url) as client:
            return await client.get(flow_hash)

    with Proxy(server.port, 100e6) as proxy, LightWorker(tmp_path, proxy.url, shared_fork_server):
        event = ended(Client(proxy.url), flow)
        assert event.status == "assembled", event.diagnostics
        assert len(asyncio.run(read(event.flow_hash)).to_json()) > 80 * MIB
        assert proxy.bytes > 4 * 60 * MIB
    assert server.events() == [event]
