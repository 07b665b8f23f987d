"""Any number of calls share a bounded number of connections."""

import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from flow_assembler import AsyncClient, Client, RedisUnavailableError, UnknownJobError, WaitTimeoutError
from tests.harness.processes import ROOT, environment, eventually
from tests.harness.proxy import Proxy


def through(proxy, stage, **settings):
    return stage.settings.model_copy(update={"redis_url": proxy.url} | settings)


def blocked(stage):
    return stage.redis.info("clients")["blocked_clients"]


@pytest.mark.parametrize("kind", ["async", pytest.param("threads", marks=pytest.mark.long)])
def test_1500_calls_at_once_succeed_with_128_open_files(stage, kind):
    variables = environment(redis_url=stage.url, prefix=stage.prefix)
    command = [sys.executable, ROOT / "tests/store/many_calls.py", kind, "750", "128"]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as program:
        # It says so only after 750 other calls have got past its 750 waiters.
        jobs = json.loads(program.stdout.readline())
        for _ in jobs:
            stage.end()
        assert json.loads(program.stdout.readline()) == jobs
    assert (program.returncode, len(set(jobs))) == (0, 750)


def test_waiters_and_consumers_share_the_pool_and_leave_room_for_other_calls(stage, lone_redis):
    with Proxy(lone_redis.port) as proxy, ThreadPoolExecutor(46) as threads:
        client = Client(settings=through(proxy, stage, redis_max_connections=8))
        jobs = [client.submit(b"{}", reason="run") for _ in range(40)]
        waiters = [threads.submit(client.wait, job, 60) for job in jobs]
        consumers = [threads.submit(next, client.results(f"group{number}", timeout=60)) for number in range(6)]
        eventually(lambda: blocked(stage) >= 4)
        assert client.latest("flow") is None
        with pytest.raises(WaitTimeoutError):
            client.wait(jobs[0], 0.05)
        with pytest.raises(UnknownJobError):
            client.wait("other")
        events = [stage.end() for _ in jobs]
        assert [waiter.result() for waiter in waiters] == events
        assert {consumer.result().job_id for consumer in consumers} == {jobs[0]}
        assert proxy.connections <= 8


@pytest.mark.timeout(60)
def test_a_call_can_be_cancelled_at_any_moment(stage):
    async def main():
        async with AsyncClient(settings=stage.settings) as client:
            job = await client.submit(b"{}")
            for turns in range(40):
                waiter = asyncio.create_task(client.wait(job, 5))
                for _ in range(turns):
                    await asyncio.sleep(0)
                waiter.cancel()
                with pytest.raises(asyncio.CancelledError):
                    await waiter

    asyncio.run(main())


def test_a_cancelled_call_gives_its_connection_back_and_leaves_no_reply_on_it(stage):
    async def main():
        settings = stage.settings.model_copy(update={"redis_max_connections": 4})
        async with AsyncClient(settings=settings) as client:
            job = await client.submit(b"{}", flow_id="flow")
            for _ in range(3):
                waiters = asyncio.gather(*(client.wait(job) for _ in range(5)), return_exceptions=True)
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(waiters, 0.05)
            event = stage.end()
            assert [await client.latest("flow"), await client.wait(job)] == [event, event]
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())


@pytest.mark.timeout(40)  # One after the other, these calls would take 100 s.
def test_calls_that_queue_behind_a_silent_redis_fail_together(server):
    client = server.client(redis_max_connections=4, redis_timeout_seconds=1)
    server.kill("SIGSTOP")
    try:
        with ThreadPoolExecutor(200) as threads:
            calls = [threads.submit(client.latest, "flow") for _ in range(200)]
        assert {type(call.exception()) for call in calls} == {RedisUnavailableError}
    finally:
        server.kill("SIGCONT")
    eventually(server.redis.ping)
    assert client.latest("flow") is None


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_has_a_pool_of_its_own(stage):
    client = Client(settings=stage.settings.model_copy(update={"redis_max_connections": 4}))
    job = client.submit(b"{}")
    eventually(lambda: not blocked(stage))
    with ThreadPoolExecutor(2) as threads:
        waiters = [threads.submit(client.wait, job, 60) for _ in range(2)]
        eventually(lambda: blocked(stage) == 2)  # All that may block.
        if not (child := os.fork()):
            try:
                os._exit(client.wait(job, 60).job_id != job)
            finally:
                os._exit(2)
        eventually(lambda: blocked(stage) == 3)
        event = stage.end()
        assert [waiter.result() for waiter in waiters] == [event, event]
    assert os.waitpid(child, 0)[1] == 0
