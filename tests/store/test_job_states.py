"""The Lua scripts against Redis alone, in any order: one outcome, at most one event, and `latest` never goes back."""

from contextlib import closing
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from flow_assembler import Event, Settings
from flow_assembler.store import jobs, work
from flow_assembler.store.connections import Connection
from flow_assembler.store.keys import LANES, STREAMS
from tests.harness.servers import RedisServer
from tests.store.conftest import ref_and_lane

REVISIONS = st.integers(1, 2)
REASONS = st.sampled_from(["save", "save", "run"])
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
        newest = max(self._saves(), default=None)
        is_outdated = newest and reason == "save" and revision >= newest[0] and self._state(newest[2]) == "queued"
        for _ in range(times):  # As after a lost reply.
            self.run(jobs.submit(sized, b"{}", None, flow_id="f", revision=revision, reason=reason, job_id=job_id))
        self.submitted[job_id] = reason, revision
        if is_outdated:
            self.ended[newest[2]] = event = self.run(jobs.wait(self.settings, newest[2], None, 0))
            assert (event.status, event.revision) == ("superseded", newest[0])

    @rule()
    def claim(self):
        if (message := self._pop()) and (job := self.run(work.claim(self.settings, *ref_and_lane(message)))):
            assert job.id not in self.leased and job.id not in self.ended
            is_behind = job.reason == "save" and max(self._saves())[1] > list(self.submitted).index(job.id)
            assert job.is_superseded == is_behind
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
            self.run(work.sweep(self.settings.model_copy(update={"lease_seconds": 0})))
        self.leased.clear()

    @rule()
    def sweep(self):
        assert not self.leased.intersection(self.run(work.sweep(self.settings)))

    @precondition(lambda self: self.claims)
    @rule(pick=ANY, status=STATUSES)
    def finish(self, pick, status):
        job = self.claims[-1 - pick % len(self.claims)]
        status = "superseded" if job.is_superseded else status
        facts = {"flow_id": "f", "revision": job.revision, "tenant": job.tenant, "reason": job.reason}
        blank = {"flow_hash": None, "environment": "e", "cached": False, "diagnostics": [], "timings": {}}
        event = Event(job_id=job.id, status=status, **facts, **blank)
        is_late_verdict = status != "failed" and self.last_claim[job.id] is job and job.id not in self.ended
        may_end = self._holds(job) or is_late_verdict
        assert self.run(work.finish(self.settings, job, event, {})) == ("ended" if may_end else "gone")
        if may_end:
            self.ended[job.id] = event
            self.leased.discard(job.id)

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
        order = list(self.submitted)
        best = max(
            self._published().values(),
            key=lambda event: (event.revision, event.status != "failed", order.index(event.job_id)),
            default=None,
        )
        assert self.run(jobs.latest(self.settings, "f", None)) == best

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
            self.redis.flushall()

    def _pop(self):
        return next(filter(None, (self.redis.rpop(f"{self.prefix}:queue:{name}") for name in LANES)), None)

    def _saves(self):
        return [(revision, at, id) for at, (id, (why, revision)) in enumerate(self.submitted.items()) if why == "save"]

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
    run_state_machine_as_test(lambda: Jobs(bare_redis), settings=settings(derandomize=True, deadline=None, **options))
