"""Kills the primary while jobs run, and lets Sentinels promote its replica."""

import random
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks import chaos
from tests.harness.processes import eventually
from tests.harness.replicated import Watched
from tests.harness.servers import Worker, ended
from tests.support.builder import chain

_KILLS = 4
_JOBS_BETWEEN_KILLS = 100
_MOST_WAITING = 50
_BACK_WITHIN_SECONDS = 10


def failover(report):
    """Jobs on two workers, while the primary is killed and Sentinels promote its replica"""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        # No disk outlives its node, so only a replica can save a job.
        watched = stack.enter_context(Watched(folder, "--appendonly", "no", sentinels=3, down_after_ms=2000))
        kept = {"stream_length": 1_000_000}
        workers = [stack.enter_context(Worker(folder, watched.url, name=f"worker-{each}", **kept)) for each in range(2)]
        client = stack.enter_context(watched.client())
        accepted, delivered, produced, consumed = [], Counter(), threading.Event(), threading.Event()
        threads = stack.enter_context(ThreadPoolExecutor(2))
        stack.callback(produced.set)
        stack.callback(consumed.set)
        producing = threads.submit(_produce, client, accepted, produced)
        consuming = threads.submit(_consume, client, delivered, consumed)
        dice = random.Random(0)
        strikes = [_strike(watched, workers, accepted, dice) for _ in range(_KILLS)]
        produced.set()
        producing.result()
        outcomes = Counter(client.wait(job, 300).status for job in accepted)
        eventually(lambda: not any(watched.primary.redis.scan_iter("*:job:*", count=10_000)))
        consumed.set()
        consuming.result()
        events, leaked = Counter(event.job_id for event in watched.primary.events()), watched.primary.leaked_keys()
        exited = sum(worker.status != "running" for worker in workers)
    report.figure("SIGKILLs of the primary", f"{_KILLS}, {sum(was_busy for was_busy, _ in strikes)} with jobs open")
    report.figure("Outcomes", dict(outcomes))
    report.figure("Events that the consumer was given again", sum(count > 1 for count in delivered.values()))
    counts = {
        "Lost events": sum(job not in events for job in accepted),
        "Doubled events": sum(count > 1 for count in events.values()),
        "Events that the consumer never got": sum(job not in delivered for job in accepted),
        "Workers that exited": exited,
        "Leaked keys": len(leaked),
    }
    for what, count in counts.items():
        report.goal(what, str(count), "0", count == 0)
    times = [seconds for _, seconds in strikes]
    shown, is_met = ", ".join(f"{seconds:.1f} s" for seconds in times), max(times) <= _BACK_WITHIN_SECONDS
    report.goal("From a promotion to a new job's event", shown, f"<= {_BACK_WITHIN_SECONDS} s", is_met)


def _strike(watched, workers, accepted, dice):
    """Returns whether a job was open, and how long after the promotion a run request had its event."""
    enough = len(accepted) + _JOBS_BETWEEN_KILLS
    eventually(lambda: len(accepted) >= enough, 300)
    time.sleep(dice.random())
    old = watched.primary
    (new,) = (node for node in watched.nodes if node is not old)
    was_busy = any(old.redis.scan_iter("*:job:*", count=10_000))
    with watched.client(redis_timeout_seconds=60) as client:
        client.latest("flow")  # So that it has a connection to lose.
        old.kill()
        eventually(lambda: new.redis.role()[0] == "master", 120, 0.01)
        promoted_at = time.monotonic()
        accepted.append(ended(client, chain(3, str(promoted_at)), reason="run").job_id)
        seconds = time.monotonic() - promoted_at
    watched.await_promotion(old)
    watched.replace(old)
    return was_busy, seconds


def _produce(client, accepted, stop):
    for number in range(100_000):
        if stop.is_set():
            return
        saved = chain(3, str(number - (number % 10 == 1)), code=chaos._WORK)
        accepted.append(eventually(lambda saved=saved: chaos._submitted(client, saved), 120))
        if len(accepted) >= _MOST_WAITING:
            client.wait(accepted[-_MOST_WAITING], 300)


def _consume(client, delivered, stop):
    """An event whose delivery was lost with the primary comes again after `claim_after`."""
    is_last = False
    while not is_last:
        is_last = stop.is_set()
        for delivery in client.results("scheduler", claim_after=15, timeout=17 if is_last else 60):
            delivered[delivery.job_id] += 1
            delivery.ack()
