"""What a release stored opens, whole. Each test gets a copy of the private Redis's folder as that release left it."""

import json
import shutil
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import redis

from flow_assembler import Client, RedisRefusedError, RedisUnavailableError, Settings, flow_hash
from flow_assembler.store import migration
from flow_assembler.store.cache import records
from flow_assembler.store.events import dead_letters
from flow_assembler.store.keys import TenantKeys, split_ref
from flow_assembler.store.redis import address
from flow_assembler.store.redis.connections import Connection
from flow_assembler.store.submissions import Submissions
from tests.harness import leaks
from tests.harness.processes import eventually
from tests.harness.servers import PREFIX, Worker
from tests.promises.releases import COMMITS, RECORDED, differences
from worker.local.private_redis import private_redis

TEAM = "team"
CENTURY = 100 * 365 * 24 * 3600


@pytest.fixture
def readings(commit):
    """What the release itself read."""
    return json.loads((RECORDED / commit / "readings.json").read_text())


@pytest.fixture
def client(commit, tmp_path):
    shutil.copytree(RECORDED / commit / "redis", tmp_path / "redis")
    settings = Settings(state_dir=tmp_path)
    with private_redis(settings), Client(settings=settings) as client:
        yield client


def assert_whole(recorded, model):
    assert model is not None
    assert differences(recorded, json.loads(model.to_json())) == []


def published(readings):
    """Every event on the streams, by its job's id."""
    events = [*(job["event"] for job in readings["jobs"]), *readings.get("history", {}).get("events", {}).values()]
    return {event["job_id"]: event for event in events}


def assert_cache_is_whole(client, readings):
    for job in readings["jobs"]:
        event = job["event"]
        outcome = client.get(event["flow_hash"], event["environment"], tenant=job["tenant"])
        assert_whole(readings["outcomes"][job["example"]], outcome)
        assert_whole(event, client.latest(event["flow_id"], tenant=job["tenant"]))
        assert_whole(event, client.wait(event["job_id"], 0, tenant=job["tenant"]))


def test_entries_sources_pointers_and_outcomes_are_read_whole(client, readings):
    assert_cache_is_whole(client, readings)


def test_a_flow_keeps_its_hash_and_so_finds_its_entry(client, readings):
    for name, outcome in readings["outcomes"].items():
        flow = readings["flows"][name].encode()
        assert flow_hash(flow) == outcome["flow_hash"]
        assert_whole(outcome | {"name": json.loads(flow)["name"]}, client.assemble(flow, timeout=0))


def test_the_inventory_lists_every_flow_with_what_its_graph_uses(client, readings):
    listed = {(each.tenant, each.flow_id): each for each in client.flows(all_tenants=True)}
    assert len(listed) == len(readings["jobs"]) + len(readings.get("history", {}).get("latest", []))
    for job in readings["jobs"]:
        event, graph = job["event"], readings["outcomes"][job["example"]]["graph"]
        found = listed[event["tenant"], event["flow_id"]]
        assert (found.status, found.revision, found.stale) == (event["status"], event["revision"], True)
        types = graph and sorted({each["type"] for each in graph["vertices"]})
        assert (found.uses and found.uses.components) == (event["uses"]["components"] if "uses" in event else types)


def test_what_its_workers_kept_for_their_own_reuse_is_left_alone_and_is_a_miss(client, readings):
    """An environment digests our code, so no later worker asks for it."""
    server = redis.Redis(unix_socket_path=str(address.private_socket(client.settings)))
    stored = {key: server.get(key) for key in readings["instances"]}
    assert all(stored.values())
    with closing(Connection(client.settings)) as connection:
        connection.run(migration.advance(client.settings))
        for key, value in stored.items():
            tenant, rest = split_ref(key.removeprefix(f"{PREFIX}:tenant:"))
            _, environment, digest = rest.split(":")
            assert connection.run(records.read_records(TenantKeys(PREFIX, tenant), environment, {"id": digest})) == {}
            assert server.get(key) == value


def test_a_new_group_reads_every_event_whole(client, readings):
    events = {event.job_id: event for event in client.results("new", timeout=0.1)}
    assert events.keys() == published(readings).keys()
    for job_id, event in published(readings).items():
        assert_whole(event, events[job_id])


@pytest.mark.parametrize("consumer", ["first", "another"])
def test_a_group_goes_on_with_its_pending_event(client, readings, consumer):
    seen = []
    for event in client.results("scheduler", consumer=consumer, claim_after=0, timeout=0.1):
        seen.append(event.job_id)
        event.ack()
    assert readings["pending"] in seen
    assert sorted([readings["acknowledged"], *seen]) == sorted(published(readings))


def test_todays_worker_ends_the_open_jobs_and_keeps_the_rest(client, readings, tmp_path):
    server = redis.Redis(unix_socket_path=str(address.private_socket(client.settings)))
    # However long ago the recording was made, its group must not count as idle.
    with Worker(tmp_path, "", group_idle_seconds=CENTURY, request_ttl_seconds=CENTURY):
        events = [client.wait(job["job_id"], 120, tenant=job["tenant"]) for job in readings["open"]]
        eventually(lambda: {server.ttl(key) for key in server.keys("*:latest:*")} == {-1})
    for expected, event in zip(readings["open"], events, strict=True):
        assert_whole(expected, event)
        assert client.request(event.job_id, tenant=event.tenant) == ("queued" if event.has_request else None)

    streamed = [event.job_id for event in client.results("new", timeout=0.1)]
    ended = [each.job_id for each in events if each.status != "superseded"]
    assert sorted(streamed) == sorted([*published(readings), *ended])
    assert client.latest("edited").revision == 2
    (message,) = map(json.loads, server.lrange("scheduler", 0, -1))
    assert message["headers"]["task"] == "on_event"
    assert json.loads(b64decode(message["body"]))[0][0]["job_id"] in streamed
    assert server.xpending(f"{PREFIX}:results:assembled", "scheduler")["pending"] == 1
    assert server.keys("*:job:*") + server.keys("*:payload:*") == []
    with raw(client) as decoding:  # The plugin's records have a TTL until it next comes by.
        assert leaks.leaked_keys(decoding, PREFIX) == []
    assert_cache_is_whole(client, readings)
    if "history" in readings:
        assert_history_is_whole(client, readings["history"])


WITH_HISTORY = pytest.mark.parametrize("commit", [each for each in COMMITS if each != "2695523"], scope="session")


def assert_history_is_whole(client, history):
    environment = history["events"]["fallback"]["environment"]
    for outcome in history["entries"]:
        assert_whole(outcome, client.get(outcome["flow_hash"], environment, tenant=TEAM))
    for event in history["latest"]:
        assert_whole(event, client.latest(event["flow_id"], tenant=TEAM))
    for event in history["events"].values():
        assert_whole(event, client.wait(event["job_id"], 0, tenant=TEAM))
    for job_id, request in history["requests"].items():
        assert client.request(job_id, tenant=TEAM) == request


@WITH_HISTORY
def test_drafts_fallbacks_requests_and_cancelled_jobs_are_read_whole(client, readings):
    assert_history_is_whole(client, readings["history"])
    assert client.request(readings["history"]["events"]["cancelled"]["job_id"], tenant=TEAM) == "cancelled"
    client.submit(flow_id="relapsed", reason="run", tenant=TEAM)
    assert [job.revision for job in client.jobs(tenant=TEAM, flow_id="relapsed")] == [1]


@WITH_HISTORY
def test_failed_jobs_are_listed_and_retried(client, readings):
    recorded, listed = readings["history"]["failed"], client.jobs(tenant=TEAM, state="failed")
    assert len(listed) == len(recorded) == 2
    by_id = {job.job_id: job for job in listed}
    for job in recorded:
        assert_whole({name: value for name, value in job.items() if name != "age_seconds"}, by_id[job["job_id"]])
    requests = {client.request(client.retry(job.job_id, tenant=TEAM), tenant=TEAM) for job in listed}
    assert requests == {None, "again"}


@WITH_HISTORY
def test_a_dead_letter_is_replayed_and_its_group_goes_on(client, readings):
    events = readings["history"]["events"]
    with closing(Connection(client.settings)) as connection:
        (letter,) = connection.run(dead_letters.read_all(client.settings))
        connection.run(dead_letters.replay(client.settings, [letter]))
    assert_whole(events["dead letter"], letter.event)
    seen = []
    for event in client.results("runner", consumer="first", claim_after=0, timeout=0.1):
        assert client.request(event.job_id, tenant=TEAM) or not event.has_request
        seen.append(event.job_id)
        event.ack()
    awaited = ("dead letter", "pending run", "run by id", "failed save", "failed run", "cancelled")
    assert sorted(seen) == sorted(events[name]["job_id"] for name in awaited)


@WITH_HISTORY
def test_the_plugins_records_are_read_whole(client, readings):
    with closing(Connection(client.settings)) as connection:
        records = connection.run(Submissions(client.settings, "install").read_all())
    assert records.keys() == readings["plugin"].keys()
    for flow_id, recorded in readings["plugin"].items():
        assert recorded.items() <= vars(records[flow_id]).items()


def take_steps(client, count):
    """Of the migration. Returns whether it has ended."""
    with closing(Connection(client.settings)) as connection, raw(client) as server:
        for _ in range(count):
            connection.run(migration.step(client.settings, server.hget(f"{PREFIX}:state", "migration") or ""))
        return server.hexists(f"{PREFIX}:state", "format")


def raw(client):
    return redis.Redis(unix_socket_path=str(address.private_socket(client.settings)), decode_responses=True, protocol=2)


@pytest.mark.parametrize("steps", [2, 11, 25])
def test_a_migration_that_was_cut_short_is_resumed_by_whoever_comes(client, readings, monkeypatch, steps):
    monkeypatch.setattr(migration, "_BATCH", 8)
    assert not take_steps(client, steps)
    assert_cache_is_whole(client, readings)
    if "history" in readings:
        assert_history_is_whole(client, readings["history"])
    with raw(client) as server:
        assert server.hget(f"{PREFIX}:state", "format") == "2"
        assert server.keys("*:source:*") + server.keys(f"{PREFIX}:kept*") == []
        assert {server.ttl(key) for key in server.keys("*:latest:*")} == {-1}


def test_clients_that_meet_the_old_format_together_share_the_migration(client, readings, monkeypatch):
    monkeypatch.setattr(migration, "_BATCH", 8)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda _: assert_cache_is_whole(client, readings), range(4)))


def test_nothing_is_migrated_while_a_worker_of_an_earlier_release_runs(client, readings):
    with (
        raw(client) as server,
        Client(settings=client.settings.model_copy(update={"redis_timeout_seconds": 0.2})) as hasty,
    ):
        server.hset(f"{PREFIX}:workers", "old", json.dumps({"since": 0, "expires": 10**17, "worker": {}}))
        with pytest.raises(RedisUnavailableError, match="workers of an earlier release"):
            hasty.latest("flow")
        server.delete(f"{PREFIX}:workers")
        assert_cache_is_whole(client, readings)
        server.hset(f"{PREFIX}:state", "format", 3)
        with pytest.raises(RedisRefusedError, match="later release"):
            client.latest("flow")
