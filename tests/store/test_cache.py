"""Tenants, environments, lifetimes and damage."""

import os
import time

import pytest
import zstandard

from flow_assembler import UnknownJobError, flow_hash
from tests.harness.processes import eventually
from tests.harness.servers import ended
from tests.support.builder import CODE, chain, codes


def keys_of(server, tenant, kind):
    return server.redis.keys(f"flow-assembler:tenant:{tenant}:{kind}:*")


def test_one_tenant_reads_nothing_of_another(client, tenant):
    event, other = ended(client, chain(), tenant, flow_id="f"), f"{tenant}-other"
    assert client.get(event.flow_hash, tenant=other) is None
    assert client.latest("f", tenant=other) is None
    with pytest.raises(UnknownJobError):
        client.wait(event.job_id, 1, tenant=other)
    theirs = ended(client, chain(), other)
    assert (theirs.cached, theirs.reused) == (False, 0)


def test_odd_ids_reach_no_other_key(client, tenant):
    names = [
        ("", "x:latest:y"),
        (":latest:x", "y"),
        ("*", "*"),
        ("{a}", "{a}"),
        (":", "%3A"),
        ("%3A", ":"),
        ('"\n', "é "),
    ]
    events = [ended(client, chain(1), tenant + suffix, flow_id=flow_id) for suffix, flow_id in names]
    assert [(event.tenant, event.flow_id, event.cached) for event in events] == [
        (tenant + suffix, flow_id, False) for suffix, flow_id in names
    ]
    assert [client.latest(flow_id, tenant=tenant + suffix) for suffix, flow_id in names] == events
    assert client.get("*", tenant=tenant) is client.latest("*", tenant=tenant) is None


def test_a_hit_renews_the_entry(served, client, tenant):
    event = ended(client, chain(), tenant)
    (key,) = keys_of(served, tenant, "entry")
    served.redis.expire(key, 100)
    client.get(event.flow_hash, tenant=tenant)
    assert served.redis.ttl(key) > 6 * 24 * 3600


DAMAGE = {
    "evicted": None,
    "cut": lambda frame: frame[:-9],
    "changed": lambda frame: frame[:-20] + bytes([frame[-20] ^ 1]) + frame[-19:],
    "of a huge size": lambda frame: frame[:4] + b"\xe0" + b"\x01" * 8 + frame[7:],
    "no outcome": lambda frame: zstandard.compress(b"[]\n"),
    "no line": lambda frame: zstandard.compress(b"{}"),
    "another type": None,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_a_miss_that_the_next_job_mends(served, client, tenant, damage):
    graph = client.assemble(chain(), tenant=tenant).graph
    (entry,), change = keys_of(served, tenant, "entry"), DAMAGE[damage]
    with served.binary() as redis:
        if change:
            redis.hset(entry, "outcome", change(redis.hget(entry, "outcome")))
        for key in keys_of(served, tenant, "instance") + [entry] * (not change):
            if change:
                redis.set(key, change(redis.get(key)), keepttl=True)
            elif redis.delete(key) and damage == "another type":
                redis.rpush(key, "x")
    with served.client() as newcomer:
        assert newcomer.get(flow_hash(chain()), tenant=tenant) is None
        mended = newcomer.assemble(chain(), tenant=tenant)
    assert (mended.cached, mended.graph) == (False, graph)


@pytest.mark.long
def test_after_a_package_is_installed_the_flow_assembles(server, start_worker, tmp_path, monkeypatch):
    packages = tmp_path / "packages"
    packages.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(packages), prepend=os.pathsep)
    client, needy = server.client(), chain(code="import newcomer\n" + CODE)
    worker = start_worker(whole=True)
    before = ended(client, needy, None)
    assert codes(before) == ["missing-package"] * 2
    (packages / "newcomer.py").touch()
    worker.restart()
    assert client.get(before.flow_hash) is None
    assert ended(client, needy, None).status == "assembled"
    assert client.get(before.flow_hash, before.environment).status == "rejected"


def test_another_policy_is_another_environment(server, start_worker):
    client, lenient = server.client(), start_worker()
    assert client.assemble(chain(1)).status == "assembled"
    lenient.teardown()
    start_worker(allow_custom_components=False)
    assert codes(client.assemble(chain(1))) == ["custom-code-forbidden"]


def test_readers_go_back_to_the_remaining_workers_when_a_newer_one_has_left(server, start_worker):
    client = server.client()
    start_worker()
    flow_hash = ended(client, chain(1), None).flow_hash
    canary = start_worker(allow_custom_components=False)
    time.sleep(2.5)  # The older worker beats meanwhile.
    assert client.get(flow_hash) is None
    canary.teardown()
    assert eventually(lambda: client.get(flow_hash), 15).status == "assembled"
