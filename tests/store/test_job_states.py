"""The Lua scripts against Redis alone, in any order: one outcome, at most one event, and `latest` never goes back."""

from contextlib import closing
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from flow_assembler import Event, NotRetriableError, Settings
from flow_assembler.store import removal
from flow_assembler.store.cache import pointers
from flow_assembler.store.jobs import control, producing, work
from flow_assembler.store.keys import LANES, STREAMS
from flow_assembler.store.redis.connections import Connection
from tests.harness import leaks
from tests.harness.servers import RedisServer
from tests.store.conftest import lane_of

REVISIONS = st.integers(1, 2)
HASHES = st.sampled_from(["a", "b", "c", "d", None])
STATUSES = st.sampled_from(["assembled", "rejected", "failed"])
ANY = st.integers(0, 5)


class Jobs(RuleBasedStateMachine):
    """Plays the producers, the broker and the workers of one flow."""

    def __init__(self, server):
        super().__init__()
        self.redis, self.prefix = server.redis, uuid4().hex
        self.settings = Settings(redis_url=server.url, prefix=self.prefix)
        self.connection = Connection(self.settings)
        self.run = self.connection.run
        self.submitted = {}  # Each job's reason and revision, in the order of submission.
        self.ranks = {}  # A retried job has that of the job that failed.
        self.dropped = set()  # The jobs that were there when the flow was dropped.
        self.cancelled, self.retriable = set(), set()
        self.claims = []  # All that were ever made: a worker may wake at any time, and use its old one.
        self.last_claim, self.leased, self.ended = {}, set(), {}

    @rule(
        reason=st.sampled_from(["save", "save", "run"]),
        revision=REVISIONS,
        times=st.integers(1, 2),
        large=st.booleans(),
    )
    def submit(self, reason, revision, times, large):
        job_id, sized = uuid4().hex, self.settings.model_copy(update={"large_flow_bytes": 1 if large else 9})
        outdated = self._outdated_by(reason, (revision, len(self.submitted)))
        for _ in range(times):  # As after a lost reply.
            self.run(producing.submit(sized, b"{}", None, flow_id="f", revision=revision, reason=reason, job_id=job_id))
        self._note(job_id, reason, (revision, len(self.submitted)), outdated)

    @precondition(lambda self: self.ended)
    @rule(pick=ANY)
    def retry(self, pick):
        failed = sorted(self.retriable, key=self.ranks.get) or list(self.ended)
        job_id = failed[pick % len(failed)]
        if job_id not in self.retriable:
            with pytest.raises(NotRetriableError):
                self.run(control.retry(self.settings, job_id, None))
            return
        self.retriable.remove(job_id)
        reason, rank = self.submitted[job_id][0], self.ranks[job_id]
        outdated = self._outdated_by(reason, rank)
        self._note(self.run(control.retry(self.settings, job_id, None)), reason, rank, outdated)

    @precondition(lambda self: self.submitted)
    @rule(pick=ANY)
    def cancel(self, pick):
        job_id = list(self.submitted)[-1 - pick % len(self.submitted)]
        assert self.run(control.cancel(self.settings, job_id, None)) == (job_id not in self.ended)
        if job_id not in self.ended:
            self.cancelled.add(job_id)
            self._has_ended(job_id, "failed")

    @rule()
    def drop_the_flow(self):
        saves = [job_id for job_id, (reason, _) in self.submitted.items() if reason == "save"]
        waiting = [job_id for job_id in saves if self._state(job_id) in ("queued", "parked")]
        self.run(removal.drop_latest(self.settings, "f", None))
        self.dropped, self.retriable = set(self.submitted), set()
        for job_id in waiting:
            self._has_ended(job_id, "superseded")

    @rule()
    def claim(self):
        if (message := self._pop()) and (job := self.run(work.claim(self.settings, lane_of(message)))):
            assert job.id not in self.leased and job.id not in self.ended
            newest = max(self._saves(), default=None)
            is_behind = newest and newest[0] > self.ranks[job.id] and newest[0][1] > self.ranks[job.id][1]
            assert job.is_superseded == bool(job.reason == "save" and (is_behind or job.id in self.dropped))
            self.claims.append(job)
            self.last_claim[job.id] = job
            self.leased.add(job.id)

    @rule()
    def lose_a_message(self):
        self._pop()

    @precondition(lambda self: self.claims)
    @rule(pick=ANY)
    def lead_or_park(self, pick):
        job = self.claims[-1 - pick % len(self.claims)]
        if self._holds(job) and self.run(work.lead(self.settings, job, "environment", "hash")) == "follow":
            self.leased.remove(job.id)
            self.claims = [each for each in self.claims if each is not job]

    @rule()
    def lose_the_leases_and_sweep(self):
        if held := self.redis.zrange(f"{self.prefix}:leases", 0, -1):
            self.redis.zadd(f"{self.prefix}:leases", dict.fromkeys(held, 0))
        for _ in range(2):  # The second replaces the messages that only the first has missed.
            self.run(work.sweep(self.settings.model_copy(update={"lease_seconds": 0, "max_attempts": 100})))
        self.leased.clear()

    @rule()
    def sweep(self):
        assert not self.leased.intersection(self.run(work.sweep(self.settings)))

    @precondition(lambda self: self.claims)
    @rule(pick=ANY, status=STATUSES, flow_hash=HASHES)
    def finish(self, pick, status, flow_hash="a"):
        job = self.claims[-1 - pick % len(self.claims)]
        status = "superseded" if job.is_superseded else status
        facts = {"flow_id": "f", "revision": job.revision, "tenant": job.tenant, "reason": job.reason}
        blank = {"flow_hash": flow_hash, "environment": "e", "cached": False, "diagnostics": [], "timings": {}}
        event = Event(job_id=job.id, status=status, **facts, **blank)
        is_late_verdict = status != "failed" and self.last_claim[job.id] is job and job.id not in self.ended
        may_end = self._holds(job) or is_late_verdict
        assert self.run(work.finish(self.settings, job, event, work.ToCache(b"entry"))) == (
            "ended" if may_end else "gone"
        )
        if may_end:
            self.ended[job.id] = event.model_copy(update={"change": self._change_told_by(event)})
            self.leased.discard(job.id)
            if status == "failed" and job.id not in self.dropped:
                self.retriable.add(job.id)

    @invariant()
    def each_ended_job_has_one_outcome_and_at_most_one_event(self):
        for job_id in self.submitted:
            stored = self.redis.lrange(f"{self.prefix}:tenant:default:outcome:{job_id}", 0, -1)
            assert list(map(Event.from_json, stored)) == ([self.ended[job_id]] if job_id in self.ended else [])
        entries = [entry for name in STREAMS for _, entry in self.redis.xrange(f"{self.prefix}:results:{name}")]
        assert sorted(Event.from_json(entry["event"]).job_id for entry in entries) == sorted(self._published())

    @invariant()
    def latest_is_the_best_that_has_ended(self):
        """The best only ever rises, so this holds that the pointer never goes back."""
        counted = [event for job_id, event in self._published().items() if job_id not in self.dropped | self.cancelled]
        best = max(
            counted,
            key=lambda event: (event.revision, event.status != "failed", self.ranks[event.job_id]),
            default=None,
        )
        assert self.run(pointers.latest(self.settings, "f", None)) == best
        if best and best.flow_hash and best.status != "failed":
            assert self.redis.ttl(f"{self.prefix}:tenant:default:entry:e:{best.flow_hash}") == -1

    def teardown(self):
        """Whatever has happened, healthy workers end every job, and leave nothing of it behind."""
        with closing(self.connection):
            self.lose_the_leases_and_sweep()
            for _ in range(4 * len(self.submitted) + len(self.claims) * 2):
                self.claim()
                if self.leased:
                    self.finish(0, "assembled")
            assert self.ended.keys() == self.submitted.keys()
            self.each_ended_job_has_one_outcome_and_at_most_one_event()
            assert self.redis.hget(f"{self.prefix}:state", "queued_bytes") in (None, "0")
            kinds = ("tenant:*:job:*", "tenant:*:payload:*", "leases", "waiting*", "turns:*", "queue:*")
            assert [key for kind in kinds for key in self.redis.keys(f"{self.prefix}:{kind}")] == []
            assert leaks.leaked_keys(self.redis, self.prefix) == []
            self.run(removal.drop_latest(self.settings, "f", None))
            assert {key.split(":")[3] for key in self.redis.keys(f"{self.prefix}:tenant:*")} <= {"outcome"}
            self.redis.flushall()

    def _change_told_by(self, event):
        """Changes take turns, from the first break on, and only the flow's latest event tells one."""
        told = self.run(producing.wait(self.settings, event.job_id, None, 0))
        if told.change:
            earlier = [each for job_id, each in self.ended.items() if each.change and job_id not in self.dropped]
            assert told.change == ("broke", "recovered")[len(earlier) % 2]
            assert told.status == {"broke": "rejected", "recovered": "assembled"}[told.change]
            assert self.run(pointers.latest(self.settings, "f", None)) == told
        return told.change

    def _pop(self):
        return next(filter(None, (self.redis.rpop(f"{self.prefix}:queue:{name}") for name in LANES)), None)

    def _saves(self):
        """The rank and id of each since the last drop. Of two with one rank, the first counts."""
        saves = (job_id for job_id, (why, _) in self.submitted.items() if why == "save" and job_id not in self.dropped)
        return list({self.ranks[job_id]: job_id for job_id in reversed(list(saves))}.items())

    def _outdated_by(self, reason, rank):
        newest = max(self._saves(), default=None)
        return reason == "save" and newest and rank > newest[0] and self._state(newest[1]) == "queued" and newest[1]

    def _note(self, job_id, reason, rank, outdated):
        self.submitted[job_id], self.ranks[job_id] = (reason, rank[0]), rank
        if outdated:
            self._has_ended(outdated, "superseded")

    def _has_ended(self, job_id, status):
        self.ended[job_id] = event = self.run(producing.wait(self.settings, job_id, None, 0))
        assert (event.status, event.revision) == (status, self.submitted[job_id][1])
        self.leased.discard(job_id)

    def _state(self, job_id):
        return self.redis.hget(f"{self.prefix}:tenant:default:job:{job_id}", "state")

    def _holds(self, job):
        return job.id in self.leased and self.last_claim[job.id] is job

    def _published(self):
        return {job_id: event for job_id, event in self.ended.items() if event.status != "superseded"}


@pytest.fixture
def bare_redis(tmp_path):
    with RedisServer(tmp_path, "--appendonly", "no") as server:
        yield server


def test_any_order_of_steps_keeps_the_guarantees(bare_redis):
    options = {"max_examples": 120, "stateful_step_count": 30, "suppress_health_check": list(HealthCheck)}
    options["phases"] = [Phase.generate]  # To shrink a failure would take many minutes.
    run_state_machine_as_test(lambda: Jobs(bare_redis), settings=settings(derandomize=True, deadline=None, **options))
