"""What Redis keeps, and for how long. Each test ends with a check of the counts, and that all of it expires."""

import random
import re
import secrets
from contextlib import closing

import pytest
import redis
from redis import OutOfMemoryError

from flow_assembler import BacklogFullError, Event, RedisFullError, assemble
from flow_assembler.model.diagnostics import diagnose
from flow_assembler.store import removal, status
from flow_assembler.store.cache import entries
from flow_assembler.store.events import streams
from flow_assembler.store.jobs import requests, work
from flow_assembler.store.redis.operations import send
from flow_assembler.store.submissions import Record, Submissions
from flow_assembler.version import FORMAT
from tests.harness import leaks
from tests.harness.servers import RedisServer
from tests.store.conftest import Stage
from tests.support.builder import CODE, chain

MIB = 2**20
DAY_MS = 24 * 3600 * 1000
PASSING = diagnose("component-error", "It raised ConnectionRefusedError.", may_pass=True)
GRAPH = assemble(chain(1), instantiate=False)


class Flows:
    """Ends jobs with real entries, of any size."""

    def __init__(self, stage):
        self.stage, self.client, self.redis, self.run = stage, stage.client, stage.redis, stage.connection.run
        self.configure()
        stage.redis.hset(self.key("state"), mapping={"environment": "e", "format": FORMAT})

    def configure(self, **settings):
        self.settings = self.stage.settings = self.stage.settings.model_copy(update=settings)

    def key(self, name):
        return f"{self.stage.prefix}:{name}"

    def end(self, flow_hash=None, *, size=0, code=CODE, errors=(), hit=False, instances=(), job=None, **options):
        if not job:
            self.client.submit(b"{}", **options)
            job = self.stage.claim()
        verdict = {"flow_hash": flow_hash or secrets.token_hex(32), "status": "rejected" if errors else "assembled"}
        outcome = (GRAPH if code == CODE else assemble(chain(1, code=code), instantiate=False)).model_copy(
            update=verdict | {"diagnostics": [*errors, diagnose("component-legacy", secrets.token_urlsafe(size))]}
        )
        outcome = outcome.model_copy(update={"graph": None}) if errors else outcome
        values = {f"e:{digest}": b"{}" for digest in instances}
        to_cache = work.ToCache(
            b"" if hit else entries.pack_outcome(outcome, outcome.graph and vars(outcome.graph)), values, instances
        )
        facts = {name: getattr(job, name) for name in ("flow_id", "revision", "tenant", "reason", "has_request")}
        event = Event(job_id=job.id, environment="e", cached=hit, diagnostics=errors, timings={}, **verdict, **facts)
        self.ending = self.run(work.finish(self.settings, job, event, to_cache))
        return event

    def has(self, event):
        return bool(self.run(entries.read_outcome(self.settings, event.tenant, event.flow_hash, renew=False)))

    def life(self, event):
        return self.redis.ttl(self.key(f"tenant:{event.tenant}:entry:e:{event.flow_hash}"))

    def kinds(self):
        return sorted(key.split(":")[3] for key in self.stage.keys("tenant:*") if ":outcome:" not in key)

    def take(self, group="g"):
        return next(self.client.results(group, timeout=0), None)

    def tidy(self):
        self.run(work.tidy(self.settings))

    def wait(self, days):
        """Ages all that is timed."""
        milliseconds = round(days * DAY_MS)
        for key in self.stage.keys("due:*"):
            for member in self.redis.zrange(key, 0, -1):
                self.redis.zincrby(key, -milliseconds, member)
        for key in self.stage.keys("tenant:*"):
            if (life := self.redis.pttl(key)) > 0:
                self.redis.pexpire(key, life - milliseconds)
        self.tidy()

    def check(self):
        assert leaks.leaked_keys(self.redis, self.stage.prefix) == []

    def check_that_all_expires(self):
        self.check()
        for _ in range(3):  # A run's graph becomes a flow's, or a draft.
            self.wait(40)
        self.check()
        assert self.stage.keys("due:*") + self.stage.keys("sizes") + self.stage.keys("tenant:*") == []


@pytest.fixture
def flows(stage):
    stage.redis.config_set("maxmemory-policy", "volatile-lru")
    flows = Flows(stage)
    yield flows
    flows.check_that_all_expires()


@pytest.fixture
def small(tmp_path):
    """On a Redis that has 6 MB free."""
    with RedisServer(tmp_path, "--appendonly", "no", "--maxmemory-policy", "volatile-lru") as server:
        stage = Stage(server)
        with closing(stage.client), closing(stage.connection):
            server.redis.config_set("maxmemory", server.redis.info()["used_memory"] + 6 * MIB)
            flows = Flows(stage)
            yield flows
            server.redis.config_set("maxmemory", 0)
            flows.check_that_all_expires()


def test_saves_leave_the_latest_graph_two_drafts_and_only_their_vertices(flows):
    saves = [flows.end(flow_id="f", code=f"{CODE}# {n}", instances=["same", f"edited{n}"]) for n in range(8)]
    assert [flows.has(each) for each in saves] == [False] * 5 + [True] * 3
    assert [0 < flows.life(each) <= 3600 for each in saves[-3:]] == [True, True, False]
    assert flows.kinds() == ["drafts", *["entry"] * 3, "instance", "instance", "instances", "latest", "newest"]
    flows.wait(1)
    assert flows.kinds().count("entry") == 1


def test_an_undo_makes_a_draft_the_latest_graph_again(flows):
    first, second = flows.end(flow_id="f"), flows.end(flow_id="f")
    flows.end(first.flow_hash, flow_id="f", hit=True)
    assert (flows.life(first), flows.life(second) > 0) == (-1, True)


def test_the_graph_that_a_run_by_id_falls_back_on_outlasts_broken_saves(flows):
    good = flows.end(flow_id="f")
    for _ in range(5):
        flows.end(flow_id="f", errors=[diagnose("unknown-vertex", "")])
    assert flows.life(good) == -1


def test_one_tenants_saves_evict_nothing_of_another(small):
    quiet = [small.end(size=36_000, tenant="quiet", flow_id=str(n), revision=5) for n in range(30)]
    for n in range(150):
        small.end(size=36_000, tenant="busy", flow_id=str(n % 20))
        small.end(size=36_000, tenant="busy")
    assert small.redis.info()["evicted_keys"] > 0
    small.end(tenant="quiet", flow_id="0", revision=4)
    assert [small.client.latest(each.flow_id, tenant="quiet") for each in quiet] == quiet
    assert all(map(small.has, quiet))


def test_latest_graphs_give_way_only_to_each_other_and_the_least_used_first(small):
    first, graphs = small.end(flow_id="used"), []
    for n in range(200):
        graphs.append(small.end(size=36_000, flow_id=str(n)))
        small.end(size=36_000, flow_id="edited")
        assert small.client.get(first.flow_hash)
    held = [small.has(each) for each in graphs]
    assert held == sorted(held) and 50 < sum(held) < 150
    assert [small.client.latest(each.flow_id) for each in graphs] == graphs
    assert int(small.redis.hget(small.key("state"), "graphs_evicted")) == held.count(False)


@pytest.mark.long
def test_open_jobs_get_only_the_room_that_graphs_leave(small):
    graphs = [small.end(size=36_000, flow_id=str(n)) for n in range(65)]
    with pytest.raises(RedisFullError):
        for n in range(100):
            small.client.submit(secrets.token_bytes(100_000), tenant=str(n))
    small.client.submit(secrets.token_bytes(100_000), reason="run")
    for _ in range(n + 1):
        event = small.end(job=small.stage.claim())
        assert small.client.wait(event.job_id, 0, tenant=event.tenant) == event
    assert all(map(small.has, graphs))


def test_a_redis_that_others_data_fills_gets_room_again(small):
    graphs = [small.end(size=36_000, flow_id=str(n)) for n in range(60)]
    with pytest.raises(OutOfMemoryError):
        for n in range(1000):
            small.redis.set(f"foreign:{n}", "x" * 20_000)
    small.tidy()
    assert small.has(small.end(size=36_000, flow_id="new"))
    assert (small.has(graphs[0]), small.has(graphs[-1])) == (False, True)


@pytest.mark.parametrize(("flow_id", "errors"), [("f", []), (None, []), ("f", [diagnose("unknown-vertex", "")])])
def test_what_a_run_names_stays_until_every_group_has_acknowledged_it(small, flow_id, errors):
    assert small.take("quick") is small.take("raw") is None
    run = small.end(size=36_000, reason="run", flow_id=flow_id, request="input", code=f"{CODE}#", errors=errors)
    small.take("quick").ack()
    for n in range(180):
        small.end(size=36_000, flow_id=["f", str(n), None][n % 3])
    small.redis.config_set("maxmemory", (limit := small.redis.info()["maxmemory"]) // 7)  # Evicts all that it may.
    small.redis.config_set("maxmemory", small.redis.info()["evicted_keys"] and limit)
    assert (small.has(run), small.client.request(run.job_id)) == (True, "input")
    stream = small.key("results:failed" if errors else "results:assembled")
    ((_, [(position, _)]),) = small.redis.xreadgroup("raw", "c", {stream: ">"}, count=1)
    small.tidy()
    assert small.life(run) == -1
    small.redis.xack(stream, "raw", position)
    small.tidy()
    assert small.life(run) == -2 if flow_id else small.life(run) > 3600
    assert small.redis.ttl(small.key(f"tenant:default:request:{run.job_id}")) > 3600


@pytest.mark.parametrize("reader", ["a group that starts later", "a task", "a replay", "a queued run by id"])
def test_a_run_keeps_its_graph_for_a_reader_that_no_group_shows(flows, reader):
    notify = ("task", f"queue-{flows.stage.prefix}") if reader == "a task" else None
    run = flows.end(flow_id="f", reason="run", notify=notify)
    if reader == "a replay":
        flows.redis.hset(flows.key("state"), "max_deliveries", 0)
        flows.redis.xgroup_create(flows.key("results:assembled"), "g", "0")
        flows.redis.xreadgroup("g", "c", {flows.key("results:assembled"): ">"})
        flows.run(streams.tend_groups(flows.settings))
    elif reader != "a group that starts later":
        flows.take().ack()
    if reader == "a queued run by id":
        flows.client.submit(flow_id="f", reason="run")
    for _ in range(4):
        flows.client.submit(b"{}", flow_id="f")
        flows.end(job=flows.stage.claim("save"))
        flows.tidy()
    assert flows.life(run) == -1
    if reader == "a queued run by id":
        flows.end(run.flow_hash, hit=True, job=flows.stage.claim())
    flows.redis.delete(flows.key("results:assembled"), flows.key("results:dead"))
    flows.wait(8)
    assert not flows.has(run)


def test_a_hit_whose_entry_goes_before_the_job_ends_is_done_again(flows):
    loose = flows.end()
    flows.redis.delete(*flows.stage.keys("*:entry:*"))
    flows.end(loose.flow_hash, flow_id="f", hit=True)
    assert (flows.ending, flows.client.latest("f")) == ("again", None)
    job = flows.stage.claim()
    assert (job.attempts, flows.has(flows.end(loose.flow_hash, job=job))) == (1, True)


def test_an_entry_lives_for_each_flow_that_has_it_and_for_a_caller_with_no_flow_id(flows):
    copied, warmed = flows.end(flow_id="a"), flows.end(code=f"{CODE}#")
    flows.end(copied.flow_hash, flow_id="b", hit=True)
    flows.end(warmed.flow_hash, flow_id="a", hit=True)
    sharing = flows.end(flow_id="a", code=f"{CODE}##")
    same_code = flows.end(code=f"{CODE}##")
    for _ in range(4):
        flows.end(flow_id="a")
    assert (flows.life(copied), flows.life(warmed) > 6 * 24 * 3600) == (-1, True)
    assert [flows.has(each) for each in (warmed, same_code, sharing)] == [True, True, False]


def test_a_draft_that_is_still_read_is_left_to_its_ttl(flows):
    published, unread, _ = (flows.end(flow_id="f") for _ in range(3))
    flows.wait(0.01)
    assert flows.client.get(published.flow_hash)
    flows.wait(1)
    assert (flows.has(published), flows.has(unread)) == (True, False)


def test_a_flow_goes_when_it_is_not_used_and_stays_while_it_is(flows):
    unused, listed, run = (flows.end(flow_id=name) for name in ("unused", "listed", "run"))
    for _ in range(8):
        flows.wait(5)
        assert flows.client.latest("listed") and flows.client.get(run.flow_hash)
    assert [flows.client.latest(each.flow_id) for each in (unused, listed, run)] == [None, listed, run]
    assert [flows.has(each) for each in (unused, listed, run)] == [False, False, True]


def test_large_events_are_trimmed_to_a_share_of_memory_and_an_idle_system_recovers(flows):
    stream, errors = flows.key("results:failed"), [diagnose("unknown-vertex", "x" * 29_000)]
    for _ in range(60):
        flows.end(flow_id="broken", errors=errors)
    flows.configure(redis_memory_bytes=12 * MIB)
    flows.tidy()
    for _ in range(60):
        assert 0.2 * MIB < flows.redis.memory_usage(stream, samples=0) < 0.75 * MIB
        flows.end(flow_id="broken", errors=errors)


@pytest.mark.long
def test_streams_keep_to_their_share_on_a_redis_without_the_memory_command(tmp_path):
    with RedisServer(tmp_path, "--rename-command", "MEMORY", "") as server:
        stage = Stage(server)
        with closing(stage.client), closing(stage.connection):
            flows = Flows(stage)
            flows.configure(redis_memory_bytes=12 * MIB)
            for _ in range(40):
                flows.end(errors=[diagnose("unknown-vertex", "x" * 29_000)])
            assert 5 < len(server.redis.xrange(flows.key("results:failed"))) < 25
            assert flows.run(status.read_cache(flows.settings)).bytes > 40 * 100


def test_a_backlog_of_large_events_refuses_saves_early_and_loses_none(flows):
    flows.configure(redis_memory_bytes=12 * MIB)
    assert flows.take("slow") is None
    errors, saves = [diagnose("unknown-vertex", "x" * 29_000)], []
    with pytest.raises(BacklogFullError, match="'slow'"):
        for _ in range(100):
            saves.append(flows.end(flow_id="broken", errors=errors).job_id)
    assert 30 < len(saves) < 60
    flows.end(reason="run")
    read = [(each.job_id, each.ack())[0] for each in flows.client.results("slow", streams=["failed"], timeout=0)]
    assert read == saves
    flows.end(flow_id="broken", errors=errors)
    flows.take("slow").ack()


@pytest.mark.parametrize("drop", [removal.drop_flow, removal.drop_latest])
def test_a_dropped_flow_leaves_nothing(flows, drop):
    for n in range(4):
        flows.end(flow_id="f", code=f"{CODE}# {n}", instances=["same", f"edited{n}"], reason=["save", "run"][n % 2])
    flows.end(flow_id="f", errors=[PASSING], reason="run", request=1 if drop is removal.drop_flow else None)
    flows.client.submit(b"{}", flow_id="f")
    running = flows.stage.claim()
    waiting = [flows.client.submit(b"{}", flow_id="f", reason=reason) for reason in ("save", "warmup")]
    flows.run(drop(flows.settings, "f", None))
    assert [flows.client.wait(job, 0).status for job in waiting] == ["superseded"] * 2
    flows.end(job=running, instances=["late"])
    assert flows.kinds() + flows.stage.keys("due:*") + flows.stage.keys("queue:*") == []
    assert len(flows.stage.keys("*:outcome:*")) == (3 if drop is removal.drop_flow else 8)


@pytest.mark.parametrize("by", ["hash", "id"])
def test_a_drop_takes_the_records_of_an_entry_that_a_job_with_no_flow_id_made(flows, by):
    made = flows.end(instances=["a", "b"])
    flows.end(instances=["other"])
    flows.end(made.flow_hash, flow_id="f", hit=True)
    drop, name = (removal.drop_hash, made.flow_hash) if by == "hash" else (removal.drop_latest, "f")
    flows.run(drop(flows.settings, name, None))
    assert [key.rpartition(":")[2] for key in flows.stage.keys("*:instance:*")] == ["other"]


def test_a_drop_spares_a_copy_of_the_flow_and_an_unacknowledged_run(flows):
    assert flows.take() is None
    run, shared = flows.end(flow_id="f", reason="run"), flows.end(flow_id="f")
    flows.end(shared.flow_hash, flow_id="copy", hit=True)
    flows.run(removal.drop_flow(flows.settings, "f", None))
    assert (flows.has(run), flows.has(shared)) == (True, True)
    for delivery in flows.client.results("g", timeout=0):
        delivery.ack()
    flows.tidy()
    assert (flows.has(run), flows.has(shared)) == (False, True)


def test_a_dropped_tenant_leaves_nothing(flows):
    flows.take()
    for options in ({"flow_id": "f"}, {"flow_id": "f"}, {"reason": "run"}):
        flows.end(tenant="a*", **options)
    other = flows.end(tenant="ab", flow_id="f")
    flows.run(removal.drop_tenant(flows.settings, "a*"))
    flows.check()
    assert (
        flows.stage.keys("tenant:a%*") + [name for name in flows.redis.hkeys(flows.key("sizes")) if "%" in name] == []
    )
    assert flows.has(other)


@pytest.mark.parametrize("options", [{}, {"flow_id": "f"}])
def test_a_rejection_that_may_pass_is_short_lived_and_no_hit_renews_it(flows, options):
    event = flows.end(errors=[PASSING], **options)
    assert flows.client.get(event.flow_hash).status == "rejected"
    flows.end(event.flow_hash, errors=[PASSING], hit=True, flow_id="copy")
    stale_at = flows.redis.hget(flows.key(f"tenant:default:entry:e:{event.flow_hash}"), "stale_at")
    assert 0 < int(stale_at) / 1000 - flows.redis.time()[0] <= 31
    assert flows.life(flows.end(event.flow_hash, flow_id="copy")) == -1


def test_a_run_can_read_its_rejection_when_that_is_no_longer_a_hit(flows):
    flows.configure(fault_ttl_seconds=0)
    flows.take()
    event = flows.end(errors=[PASSING], reason="run")
    assert (flows.client.get(event.flow_hash), flows.client.get(event.flow_hash, "e").status) == (None, "rejected")
    flows.take().ack()


@pytest.mark.parametrize("good_first", [True, False])
def test_a_fault_that_may_pass_does_not_replace_a_graph_of_the_same_revision(flows, good_first):
    for _ in range(2):
        flows.client.submit(b"{}", flow_id="f", revision=1, reason="warmup")
    good, faulty = flows.stage.claim(), flows.stage.claim()
    for job in (good, faulty) if good_first else (faulty, good):
        flows.end("same", job=job, errors=[PASSING] if job is faulty else [])
    assert flows.client.latest("f").job_id == good.id


def test_a_late_fault_that_may_pass_leaves_the_graph_that_a_run_names(flows):
    flows.take()
    event = flows.end("same", reason="run")
    flows.end("same", errors=[PASSING], flow_id="late")
    assert flows.client.get("same").status == "assembled"
    assert flows.life(event) == -1
    flows.take().ack()


def test_a_request_stops_counting_when_it_goes_though_an_older_run_is_pending(flows):
    def counted():
        return int(flows.redis.hget(flows.key("state"), "bytes:requests") or 0)

    flows.take()
    flows.end(reason="run")
    pending, bare = flows.take(), counted()
    flows.end(reason="run", request="x" * 5000)
    assert counted() > 5000
    flows.take().ack()
    assert counted() == bare

    flows.run(requests.drop(flows.settings, flows.end(reason="run", request="x" * 5000).job_id, None))
    assert counted() == 2 * bare
    for delivery in (pending, flows.take()):
        delivery.ack()


@pytest.mark.long
@pytest.mark.parametrize("seed", range(6))
def test_the_counts_hold_through_any_order_of_saves_runs_evictions_and_drops(flows, seed):
    dice, codes = random.Random(seed), [CODE, f"{CODE}#", f"{CODE}##"]
    flows.take()
    for _ in range(150):
        flow_id, number, step = dice.choice(["a", "b", "c", None]), dice.randrange(9), dice.random()
        if step < 0.7:
            errors = dice.choice([[], [], [], [PASSING], [diagnose("unknown-vertex", "")]])
            options = {"flow_id": flow_id, "reason": dice.choice(["warmup", "run"]), "revision": dice.randrange(50)}
            event = flows.end(f"h{number}", code=codes[number % 3], errors=errors, **options)
            assert flows.has(event) or event.reason != "run"
        elif step < 0.75:
            flows.run(removal.drop_flow(flows.settings, flow_id or "a", None))
        elif step < 0.8:
            flows.run(removal.drop_hash(flows.settings, f"h{number}", None))
        elif step < 0.85:
            flows.redis.delete("nothing", *(key for key in flows.stage.keys("tenant:*") if flows.redis.ttl(key) > 0))
        else:
            for delivery in flows.client.results("g", timeout=0):
                delivery.ack()
            flows.wait(dice.choice([0, 0, 1, 10]))
        flows.check()
    for delivery in flows.client.results("g", timeout=0):
        delivery.ack()


def many_faults(count=100):
    return [diagnose("unknown-vertex", secrets.token_hex(60), secrets.token_hex(40)) for _ in range(count)]


def test_a_save_with_many_diagnostics_costs_no_more_than_the_sizing_rule_and_is_read_whole(flows):
    def used():
        keys = flows.stage.keys("*:outcome:*") + flows.stage.keys("results:*")
        return sum(flows.redis.memory_usage(key, samples=0) for key in keys)

    events = [flows.end(flow_id="f", errors=many_faults()) for _ in range(20)]
    assert used() / len(events) < 4500
    raw = Event.from_json(flows.redis.xrevrange(flows.key("results:failed"), count=1)[0][1]["event"])
    assert raw.diagnostics == events[-1].diagnostics[: 100 - raw.diagnostics_omitted] != []
    assert flows.client.wait(raw.job_id, 0) == flows.client.latest("f") == events[-1]
    delivered = [
        (len(each.diagnostics), each.diagnostics_omitted, each.ack()) for each in flows.client.results("g", timeout=0)
    ]
    assert {shown + omitted for shown, omitted, _ in delivered} == {100}
    assert [omitted for _, omitted, _ in delivered[-3:]] == [0, 0, 0]  # Those whose entries are still there.


def test_a_large_entry_does_not_pass_through_lua_and_keeps_its_holders(flows):
    def commands_of(work):
        flows.redis.config_set("slowlog-log-slower-than", 0)
        flows.redis.slowlog_reset()
        work()
        with redis.Redis.from_url(flows.stage.url, protocol=2) as binary:
            commands = [each["command"] for each in binary.slowlog_get(1000)]
        flows.redis.config_set("slowlog-log-slower-than", 10_000)
        return commands

    flows.end("large", flow_id="first")
    flows.redis.config_set("slowlog-max-len", 1000)
    written = commands_of(lambda: flows.end("large", size=2 * MIB, flow_id="second"))
    assert [each.split()[0] for each in written if re.search(rb"\(\d{7} more bytes", each)] == [b"HSET"]
    assert any(each.startswith(b"HSET") and b":incoming:" in each for each in written)
    reading = entries.read_outcome(flows.settings, None, "large")
    assert isinstance(flows.run(send(*next(reading).commands))[0], list)  # The script only says where it is.
    flows.run(removal.drop_latest(flows.settings, "second", None))
    assert len(flows.client.get("large").diagnostics[0].message) > 2 * MIB


def test_a_large_entry_is_stored_even_if_redis_is_full(small):
    small.client.submit(b"{}", flow_id="f")
    job = small.stage.claim()
    small.configure(redis_memory_bytes=100 * MIB)
    small.tidy()
    small.redis.config_set("maxmemory", 1)
    event = small.end(job=job, size=MIB // 2)
    small.redis.config_set("maxmemory", 0)
    assert (small.ending, small.client.latest("f")) == ("ended", event)


def test_a_dropped_tenant_stays_dropped_whatever_its_open_jobs_do(flows):
    flows.take()
    jobs = [
        flows.client.submit(b"{}", flow_id=str(n), reason=["save", "run"][n % 2], request=n % 2 or None)
        for n in range(4)
    ]
    running = [flows.stage.claim("save"), flows.stage.claim("run")]
    flows.run(removal.drop_tenant(flows.settings, None))
    for job in running:
        flows.end(job=job, instances=["late"])
    assert [flows.client.wait(job, 0).status for job in jobs] == ["superseded", "failed"] * 2
    assert flows.kinds() + flows.stage.keys("queue:*") == []


def test_dropping_a_flow_does_no_work_for_other_flows_jobs(flows):
    def commands_to_drop():
        flows.end(flow_id="f")
        flows.client.submit(b"{}", flow_id="f", reason="warmup")
        before = flows.redis.info("stats")["total_commands_processed"]
        flows.run(removal.drop_latest(flows.settings, "f", None))
        return flows.redis.info("stats")["total_commands_processed"] - before

    commands_to_drop()
    alone = commands_to_drop()
    for n in range(200):
        flows.client.submit(b"{}", flow_id=f"failed {n}", reason="warmup")
        flows.stage.end("failed")
    others = [flows.client.submit(b"{}", flow_id=str(n), reason="warmup") for n in range(200)]
    assert commands_to_drop() <= alone
    for job in others:
        flows.client.cancel(job)
    flows.configure(retry_ttl_seconds=0)


def test_a_cancelled_runs_request_cannot_be_evicted_before_its_acknowledgement(small):
    small.take()
    job = small.client.submit(b"{}", reason="run", request="input")
    small.client.cancel(job)
    small.redis.config_set("maxmemory", 1)
    small.redis.config_set("maxmemory", 0)
    assert small.client.request(job) == "input"
    small.take().ack()


def test_the_plugin_is_not_told_to_bring_back_a_graph_that_there_is_no_room_for(small):
    submissions, records = Submissions(small.settings, "install"), {"0": Record(tenant="default", revision=1)}
    small.run(submissions.write(records))
    shed, *_ = [small.end(size=36_000, flow_id=str(n)) for n in range(130)]
    small.tidy()
    assert (small.has(shed), small.run(submissions.standings(records))["0"].lacks_entry) == (False, False)

    small.redis.config_set("maxmemory", 1)
    small.redis.config_set("maxmemory", 100 * MIB)
    assert small.run(submissions.read_all()) == records  # They are not evicted either.
    small.redis.hdel(small.key("state"), "evicted_at")  # An hour has passed.
    small.tidy()
    assert small.run(submissions.standings(records))["0"].lacks_entry
