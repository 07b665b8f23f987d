"""The load and the checks of `chaos`, while the primary is killed and Sentinels promote its replica."""

import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import redis

from benchmarks.chaos import Producer, Scheduler, count_faults
from tests.harness.processes import eventually
from tests.harness.replicated import Watched
from tests.harness.servers import Worker, ended
from tests.support.builder import chain

_KILLS = 4
_JOBS_BETWEEN_KILLS = 200
_BACK_WITHIN_SECONDS = 10


def failover(report):
    """Jobs from 20 tenants, while the primary is killed and Sentinels promote its replica"""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        # No disk outlives its node, so only a replica can save a job.
        watched = stack.enter_context(Watched(folder, "--appendonly", "no", sentinels=3, down_after_ms=2000))
        kept = {"stream_length": 1_000_000}
        workers = [stack.enter_context(Worker(folder, watched.url, name=f"worker-{each}", **kept)) for each in range(2)]
        client = stack.enter_context(watched.client())
        producer, scheduler, dice = Producer(client), Scheduler(client), random.Random(0)
        with ThreadPoolExecutor(2) as threads:
            scheduling, producing = threads.submit(scheduler.read), threads.submit(producer.produce)
            try:
                strikes = [_strike(watched, producer, producing, dice) for _ in range(_KILLS)]
                producer.is_stopped = True
                producing.result()
                producer.is_stopped = False
                producer.collect_all()
            finally:
                producer.is_stopped = True
                scheduler.no_more.set()
            scheduling.result()
        on_streams = Counter(event.job_id for event in watched.primary.events())
        faults = count_faults(client, producer, scheduler) | {
            "Events that the streams hold twice": sum(count > 1 for count in on_streams.values()),
            "Accepted jobs that `wait` did not know": list(producer.outcomes.values()).count("evicted unread"),
            "Workers that exited": sum(worker.status != "running" for worker in workers),
            "Leaked keys": len(watched.primary.leaked_keys()),
        }
    report.figure("Jobs", f"{len(producer.accepted):,}")
    report.figure("SIGKILLs of the primary", f"{_KILLS}, {sum(was_busy for was_busy, _ in strikes)} with jobs open")
    report.figure("Outcomes", dict(Counter(producer.outcomes.values())))
    for what, count in faults.items():
        report.goal(what, str(count), "0", count == 0)
    times = [seconds for _, seconds in strikes]
    shown, is_met = ", ".join(f"{seconds:.1f} s" for seconds in times), max(times) <= _BACK_WITHIN_SECONDS
    report.goal("From a promotion to a new run request's event", shown, f"<= {_BACK_WITHIN_SECONDS} s", is_met)


def _strike(watched, producer, producing, dice):
    """Returns whether a job was open, and how long after the promotion a run request had its event."""
    enough = len(producer.accepted) + _JOBS_BETWEEN_KILLS
    eventually(lambda: len(producer.accepted) >= enough or producing.done(), 300)
    time.sleep(dice.random())
    old = watched.primary
    (new,) = (node for node in watched.nodes if node is not old)
    was_busy = any(old.redis.scan_iter("*:job:*", count=10_000))
    with watched.client(redis_timeout_seconds=60) as client:
        client.latest("flow")  # So that it has a connection to lose.
        old.kill()
        eventually(lambda: _is_primary(new), 120, 0.01)
        promoted_at = time.monotonic()
        event = ended(client, chain(3, str(promoted_at)), reason="run", request={"input_value": "moon"})
        assert event.status == "assembled"
        seconds = time.monotonic() - promoted_at
    watched.await_promotion(old)
    watched.replace(old)
    return was_busy, seconds


def _is_primary(node):
    with suppress(redis.ConnectionError):  # A Sentinel disconnects the clients of the node that it promotes.
        return node.redis.role()[0] == "master"
