"""Kills workers and Redis while tenants save and run flows on too little memory, and then checks every promise.

`CHAOS_JOBS` sets another number of jobs. Redis evicts nothing before about 1,500.
"""

import os
import random
import threading
import time
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from uuid import uuid4

from benchmarks.measuring import rig
from flow_assembler import RequestLostError, Settings, UnavailableError, UnknownJobError
from flow_assembler.isolation.fork_server import ForkServer
from flow_assembler.store import status
from flow_assembler.store.events.streams import Subscription
from flow_assembler.store.jobs import producing
from flow_assembler.store.keys import STREAMS
from flow_assembler.store.redis.connections import Connection
from tests.harness.processes import eventually
from tests.harness.servers import LightWorker
from tests.support.builder import flow
from tests.support.installed import shipped_node

_JOBS = int(os.environ.get("CHAOS_JOBS", 20_000))
_TENANTS = 20
_FLOWS_OF_A_TENANT = 5
_WORKER_KILLS = 12
_REDIS_KILLS = 3
_MOST_OPEN = 40
_TEXT_BYTES = 10_000
_REDIS = ("--appendfsync", "always", "--maxmemory", "16mb", "--maxmemory-policy", "volatile-lru")


def chaos(report):
    """20,000 jobs from 20 tenants on a Redis of 16 MB, while workers and Redis are killed"""
    with rig(*_REDIS) as servers, ExitStack() as stack:
        server, started = servers.server, time.monotonic()
        # A worker that borrows a fork server is back within seconds, so that most of the time goes into jobs.
        fork_server = stack.enter_context(ForkServer(Settings(precompile=False)))
        fork_server.ensure_ready()
        # Both have the sandbox, so that they are of one environment, and share entries.
        light = LightWorker(servers.folder, server.url, fork_server, name="light", sandbox="auto", lease_seconds=5)
        workers = [servers.start_worker(precompile=False, lease_seconds=5), stack.enter_context(light)]
        producer, scheduler = Producer(servers.client), Scheduler(servers.client)
        with ThreadPoolExecutor(2) as threads:
            scheduling = threads.submit(scheduler.read)
            try:
                producing = threads.submit(producer.produce)
                during, evicted = _strike(
                    server, workers, lambda: _JOBS if producing.done() else len(producer.accepted)
                )
                producing.result()
            finally:
                producer.is_stopped = True
                scheduler.no_more.set()
            scheduling.result()
        evicted += server.redis.info()["evicted_keys"]
        faults = count_faults(servers.client, producer, scheduler) | {"Leaked keys": len(server.leaked_keys())}
        retried = {line["job_id"] for worker in workers for line in worker.records("job_requeued")}
        memory = Connection(servers.client.settings).run(status.read_activity(servers.client.settings)).memory
    report.figure("Jobs", f"{len(producer.accepted):,} in {time.monotonic() - started:.0f} s")
    report.figure("SIGKILLs of a worker, and of Redis", f"{_WORKER_KILLS} and {_REDIS_KILLS}, {during} with jobs open")
    report.figure("Outcomes", dict(Counter(producer.outcomes.values())))
    report.figure("Jobs that the sweep enqueued again", len(retried))
    report.figure("Latest graphs evicted", memory.graphs_evicted)
    report.goal("Keys that Redis evicted", f"{evicted:,}", "some", evicted > 0)
    for what, count in faults.items():
        report.goal(what, str(count), "0", count == 0)


class Producer:
    """Most jobs are autosaves, in bursts. The rest are runs, some of old revisions, and flows with no id."""

    def __init__(self, client):
        self._client, self._connection, self._dice = client, Connection(client.settings), random.Random(0)
        self._open, self._revisions, self._sent = deque(), Counter(), {}
        self.accepted = {}  # Each job's flow, which is its tenant and its flow id, and its reason and revision.
        self.outcomes = {}
        self.is_stopped = False

    def produce(self):
        while len(self.accepted) < _JOBS and not self.is_stopped:
            # One tenant sends a third of all jobs.
            tenant = f"tenant-{self._dice.randrange(_TENANTS) if self._dice.random() < 0.7 else 0}"
            name, roll = (tenant, f"flow-{self._dice.randrange(_FLOWS_OF_A_TENANT)}"), self._dice.random()
            if roll < 0.5 or name not in self._sent:
                for _ in range(min(self._dice.choice([1, 1, 1, 2, 5]), _JOBS - len(self.accepted))):
                    self._revisions[name] += 1
                    self._sent[name] = [*self._sent.get(name, [])[-5:], (self._revisions[name], self._edited())]
                    self._submit(name, "save", *self._sent[name][-1])
            elif roll < 0.8:
                self._submit(name, "run", *self._dice.choice(self._sent[name]), request={"input_value": "moon"})
            else:
                self._submit((tenant, None), "warmup", None, self._edited())
        self.collect_all()

    def collect_all(self):
        while self._open and not self.is_stopped:
            self._collect(0)

    def _edited(self):
        saved = shipped_node("Text-1", "CombineText")
        saved["data"]["node"]["template"]["text1"]["value"] = self._dice.randbytes(_TEXT_BYTES // 2).hex()
        return flow([saved, {}] if self._dice.random() < 0.1 else [saved])  # One in ten is rejected.

    def _submit(self, name, reason, revision, saved, **options):
        options |= {"flow_id": name[1], "revision": revision, "reason": reason, "job_id": uuid4().hex}

        def is_accepted():
            with suppress(UnavailableError):
                return self._connection.run(producing.submit(self._client.settings, saved, name[0], **options))

        job_id = eventually(is_accepted, 120)
        self.accepted[job_id] = name, reason, revision
        self._open.append((job_id, time.monotonic()))
        while len(self._open) > _MOST_OPEN:
            self._collect(0.05)

    def _collect(self, patience):
        """A job that is still open goes to the back, or the others' outcomes would be evicted unread."""
        job_id, since = self._open.popleft()
        try:
            self.outcomes[job_id] = self._client.wait(job_id, patience, tenant=self.accepted[job_id][0][0]).status
        except UnknownJobError:
            self.outcomes[job_id] = "evicted unread"
        except UnavailableError:
            if time.monotonic() - since < 300:
                self._open.append((job_id, since))
                time.sleep(0 if patience else 0.02)
            else:
                self.outcomes[job_id] = "never ended"


class Scheduler:
    """Reads every event, what each run names, and each flow's latest pointer."""

    def __init__(self, client):
        self._client, self._positions = client, set()
        self.no_more = threading.Event()
        self.events, self.highest = Counter(), Counter()
        self.gone_back = self.unreadable = 0
        next(client.results("chaos", timeout=0), None)

    def read(self):
        # Its own name brings back what a lost connection left pending, and the stream's id tells that from a double.
        subscription = Subscription(self._client.settings, "chaos", "only", STREAMS, claim_after=1)
        connection = Connection(self._client.settings)
        while True:
            is_last = self.no_more.is_set()
            with suppress(UnavailableError):
                if received := connection.run(subscription.receive(3)):
                    self._check(*received)
                    connection.run(subscription.acknowledge(received[1]))
                elif is_last:
                    return

    def _check(self, event, message):
        if (message.key, message.id) in self._positions:
            return
        client, name = self._client, (event.tenant, event.flow_id)
        if event.reason == "run" and event.status != "failed":
            request = None
            with suppress(RequestLostError, UnknownJobError):
                request = client.request(event.job_id, tenant=event.tenant)
            self.unreadable += not (client.get(event.flow_hash, event.environment, tenant=event.tenant) and request)
        if event.flow_id:
            latest = client.latest(event.flow_id, tenant=event.tenant)
            self.gone_back += not latest or latest.revision < max(event.revision, self.highest[name])
            self.highest[name] = max(self.highest[name], latest.revision if latest else 0)
        self._positions.add((message.key, message.id))
        self.events[event.job_id] += 1


def count_faults(client, producer, scheduler):
    newest = Counter()
    for name, reason, revision in producer.accepted.values():
        newest[name] = max(newest[name], revision if reason == "save" else 0)
    lost = 0
    for job_id, (name, reason, revision) in producer.accepted.items():
        outcome, may_be_superseded = producer.outcomes[job_id], reason == "save" and revision < newest[name]
        is_excused = may_be_superseded and outcome in ("superseded", "evicted unread")
        lost += outcome == "never ended" or not (scheduler.events[job_id] or is_excused)
    pointers = {name: client.latest(name[1], tenant=name[0]) for name in newest if name[1]}
    graphs = [
        client.get(each.flow_hash, tenant=each.tenant)
        for each in pointers.values()
        if each and each.status == "assembled"
    ]
    return {
        "Lost jobs": lost,
        "Doubled events": sum(count > 1 for count in scheduler.events.values()),
        "Times that a `latest` had gone back": scheduler.gone_back,
        "Flows whose `latest` is not their last save": sum(
            not each or each.revision != newest[name] for name, each in pointers.items()
        ),
        "Flows without their latest graph": graphs.count(None),
        "Runs whose graph or request was gone": scheduler.unreadable,
    }


def _strike(redis, workers, progress):
    """Spreads the kills over the run. Returns how many found a job open, and the keys evicted before them."""
    dice = random.Random(0)
    victims = [workers[number % 4 > 0] for number in range(_WORKER_KILLS)] + [redis] * _REDIS_KILLS
    dice.shuffle(victims)
    during = evicted = 0
    for number, victim in enumerate(victims, 1):
        eventually(lambda number=number: progress() >= _JOBS * number / (len(victims) + 1), 600)
        time.sleep(dice.random() / 2)
        during += any(redis.redis.scan_iter("*:job:*", count=10_000))
        evicted += redis.redis.info()["evicted_keys"] if victim is redis else 0
        victim.kill()
        victim.start()
    return during, evicted
