"""A client remembers flows' hashes, and a hit is right all the same."""

import asyncio

import orjson
import pytest

from flow_assembler import AsyncClient, Settings, flow_hash
from flow_assembler.client import known_flows
from tests.harness import commands
from tests.support.builder import chain, running

FLOW = orjson.dumps(chain())


def keys_of(server, tenant, kind):
    return server.redis.keys(f"flow-assembler:tenant:{tenant}:{kind}:*")


@pytest.fixture
def first(client, tenant):
    """A hit, after which the client knows all that it can."""
    client.assemble(FLOW, tenant=tenant)
    return client.assemble(FLOW, tenant=tenant)


def test_bytes_seen_before_are_not_parsed(client, tenant, first, monkeypatch):
    monkeypatch.setattr(known_flows, "canonicalize", None)
    assert first.cached
    assert client.assemble(FLOW, tenant=tenant) == first


def test_an_async_client_remembers_too(served, tenant, first, monkeypatch):
    async def twice():
        async with AsyncClient(served.url) as client:
            await client.assemble(FLOW, tenant=tenant)
            monkeypatch.setattr(known_flows, "canonicalize", None)
            return await client.assemble(FLOW, tenant=tenant)

    assert asyncio.run(twice()) == first


def test_what_redis_has_lost_is_a_miss(served, client, tenant, first):
    served.redis.delete(*keys_of(served, tenant, "entry"))
    assert client.get(first.flow_hash, tenant=tenant) is None
    assert not client.assemble(FLOW, tenant=tenant).cached


def test_a_dropped_flow_is_a_miss(served, client, tenant, first):
    commands.call("drop", "flow", first.flow_hash, "--tenant", tenant, "--redis-url", served.url)
    assert client.get(first.flow_hash, tenant=tenant) is None


def test_a_changed_entry_is_read_anew(served, client, tenant, first):
    (key,) = keys_of(served, tenant, "entry")
    served.redis.hset(key, "outcome", "not what was stored")
    assert client.get(first.flow_hash, tenant=tenant) is None


def test_another_tenant_has_nothing_of_it(served, client, tenant, first):
    other = f"{tenant}-other"
    assert client.get(first.flow_hash, tenant=other) is None
    assert not client.assemble(FLOW, tenant=other).cached


def test_no_caller_alters_what_another_gets(client, tenant, first):
    before = first.to_json()
    first.graph.sources.update(dict.fromkeys(first.graph.sources, "raise SystemExit"))
    first.graph.vertices[0].node["node"]["template"].clear()
    first.graph.edges.clear()
    assert client.assemble(FLOW, tenant=tenant).to_json() == before


def test_equal_flows_keep_their_own_names(client, tenant, first):
    renamed = client.assemble(FLOW.replace(b"Test flow", b"Best flow"), tenant=tenant)
    assert (renamed.cached, renamed.name, client.assemble(FLOW, tenant=tenant).name) == (True, "Best flow", "Test flow")


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(known_flows, "_MOST_BYTES", 2000)
    flows = known_flows.KnownFlows(Settings())
    for number, name in enumerate(["n"] * 10 + ["n" * 3000]):
        saved = orjson.dumps(chain(1, code=running(f"n = {number}")) | {"name": name})
        assert flows.identify("t", saved) == (flow_hash(saved), name)
    assert len(flows._identities) == 3
