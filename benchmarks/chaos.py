"""Kills workers and Redis while jobs run, then counts the events."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.measuring import rig
from flow_assembler import UnavailableError
from tests.harness.processes import eventually
from tests.support.builder import chain, running

_JOBS = 2000
_WORKER_KILLS = 12
_REDIS_KILLS = 3
_WORK = running("import time; time.sleep(0.02)")  # So that a kill mostly finds a job running.
_MOST_WAITING = 100


def chaos(report):
    """2,000 jobs on two workers, while workers and Redis are killed"""
    with rig("--appendfsync", "always") as servers:
        workers = [servers.start_worker(precompile=False) for _ in range(2)]
        accepted = []
        with ThreadPoolExecutor(1) as producer:
            producing = producer.submit(_produce, servers.client, accepted)
            during = _strike(servers.server, workers, lambda: _JOBS if producing.done() else len(accepted))
            producing.result()
        outcomes = Counter(servers.client.wait(job, 300).status for job in accepted)
        events = Counter(event.job_id for event in servers.server.events())
        retried = {line["job_id"] for worker in workers for line in worker.records("job_requeued")}
        leaked = servers.server.leaked_keys()
    report.figure("SIGKILLs of a worker, and of Redis", f"{_WORKER_KILLS} and {_REDIS_KILLS}, {during} with jobs open")
    report.figure("Outcomes", dict(outcomes))
    report.figure("Jobs that the sweep enqueued again", len(retried))
    lost, doubled = sum(job not in events for job in accepted), sum(count > 1 for count in events.values())
    for what, count in (("Lost events", lost), ("Doubled events", doubled), ("Leaked keys", len(leaked))):
        report.goal(what, str(count), "0", count == 0)


def _produce(client, accepted):
    for number in range(_JOBS):
        # Every tenth flow is the one before, so that some jobs wait for another.
        saved = chain(3, str(number - (number % 10 == 1)), code=_WORK)
        accepted.append(eventually(lambda saved=saved: _submitted(client, saved), 120))
        if number >= _MOST_WAITING and number % 10 == 0:
            client.wait(accepted[-_MOST_WAITING], 300)


def _submitted(client, saved):
    try:
        return client.submit(saved)
    except UnavailableError:
        return None


def _strike(redis, workers, progress):
    """Spreads the kills over the run, and returns how many found a job open."""
    dice = random.Random(0)
    victims = [workers[number % 2] for number in range(_WORKER_KILLS)] + [redis] * _REDIS_KILLS
    dice.shuffle(victims)
    during = 0
    for number, victim in enumerate(victims, 1):
        eventually(lambda number=number: progress() >= _JOBS * number / (len(victims) + 1), 600)
        time.sleep(dice.random() / 2)
        during += any(redis.redis.scan_iter("*:job:*", count=10_000))
        victim.kill()
        victim.start()
    return during
