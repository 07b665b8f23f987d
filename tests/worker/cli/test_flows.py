"""`flows` and `Client.flows`, and stale verdicts."""

import asyncio
import json

import pytest

from flow_assembler import ArgumentError, AsyncClient, assemble
from flow_assembler.client.inventory import _usage_of
from tests.harness.commands import call, lines, write
from tests.harness.processes import ROOT
from tests.harness.servers import PREFIX, ended
from tests.support.builder import CODE, chain, edge, field, flow, node
from tests.support.installed import starter_flows

BOUND = {"key": field("TEAM_KEY", password=True, load_from_db=True), "model_name": field("tiny[4b]")}
FLOWS = {
    "bot": flow([node("Bot-1", code=f"import yaml\n{CODE}", fields=BOUND)], name="\x1b[2JBot"),
    "broken": flow([node("Step-1")], [edge("Step-1", "Gone-1")]),
    "lacking": flow([node("Other-1", code=f"import absent_package\n{CODE}")]),
    "no flow": b"{",
}


@pytest.fixture
def stocked(client, tenant):
    return {flow_id: ended(client, saved, tenant, flow_id=flow_id) for flow_id, saved in FLOWS.items()}


@pytest.fixture
def command(served, tenant):
    return lambda *arguments: call(*arguments, "--tenant", tenant, redis_url=served.url)


def rewrite(served, event, change):
    key = f"{PREFIX}:tenant:{event.tenant}:latest:{event.flow_id}"
    pointer = served.redis.get(key)
    served.redis.set(key, pointer[:38] + json.dumps(change(json.loads(pointer[38:]))), keepttl=True)


def test_each_filter_picks_its_flows(client, tenant, stocked, command):
    for filters, expected in [
        ({}, list(FLOWS)),
        ({"status": "rejected"}, ["broken", "lacking", "no flow"]),
        ({"code": "unknown-vertex"}, ["broken"]),
        *(({"uses": name}, ["bot"]) for name in ("bot", "tiny[4b]", "tiny*", "TEAM_KEY", "PyYAML")),
        ({"uses": "absent_package", "status": "rejected"}, ["lacking"]),
        ({"uses": "TEAM"}, []),
    ]:
        assert [each.flow_id for each in client.flows(tenant=tenant, **filters)] == expected, filters
        flags = [part for name, value in filters.items() for part in (f"--{name}", value)]
        assert [line["flow_id"] for line in lines(command("flows", "--json", *flags))] == expected, filters
    assert [line["flow_id"] for line in lines(command("flows", "--json", "--runnable"))] == ["bot"]


def test_a_summary_tells_the_verdict_and_the_usage(served, tenant, stocked, command):
    async def first():
        async with AsyncClient(served.url) as client:
            return await anext(client.flows(tenant=tenant))

    bot, event = asyncio.run(first()), stocked["bot"]
    same = ("flow_id", "tenant", "name", "status", "runnable", "revision", "flow_hash", "environment", "uses")
    assert [getattr(bot, name) for name in same] == [getattr(event, name) for name in same]
    assert (bot.stale, 0 < bot.age_seconds < 900, bot.uses.variables) == (False, True, ["TEAM_KEY"])
    table = command("flows", "--wide").stdout
    assert table.splitlines()[1].split()[-4:] == ["tiny[4b]", "TEAM_KEY", "pyyaml", "Bot"]
    assert "\x1b" not in table


def test_requirements_cover_rejected_flows_and_say_what_is_not_known(tmp_path, stocked, command):
    done = command("flows", "--requirements")
    assert done.stdout == "absent-package\npyyaml\n# variable 'TEAM_KEY'\n"
    assert "1 flow would use is not known" in done.stderr
    for name in ("bot", "lacking"):
        write(tmp_path / f"{name}.json", FLOWS[name])
    write(tmp_path / "odd.json", chain(code=f"import grüße\n{CODE}"))
    write(tmp_path / "package.json", {})
    assert call("flows", "--requirements", ".", cwd=tmp_path).returncode == 1
    (tmp_path / "pyproject.toml").write_text('[tool.flow-assembler]\nexclude = ["package.json"]')
    from_files = call("flows", "--requirements", ".", cwd=tmp_path)
    assert (from_files.returncode, from_files.stdout) == (0, done.stdout)
    assert [line["flow_id"] for line in lines(call("flows", ".", "--uses", "bot", "--json", cwd=tmp_path))] == [
        "bot.json"
    ]


def test_a_verdict_from_another_environment_is_stale_in_every_command(served, tenant, stocked, command):
    def stale_count():
        return lines(call("status", "--json", redis_url=served.url))[0]["flows"]["stale"]

    event, before = stocked["bot"], stale_count()
    assert "stale" not in command("show", "bot").stdout + command("show", event.flow_hash).stdout
    entry = f"{PREFIX}:tenant:{tenant}:entry:%s:{event.flow_hash}"
    served.redis.rename(entry % event.environment, entry % "old")
    rewrite(served, event, lambda fields: fields | {"environment": "old"})
    assert [line["flow_id"] for line in lines(command("flows", "--stale", "--json"))] == ["bot"]
    assert "assembled, stale" in command("flows").stdout
    assert all(lines(command("show", name, "--json"))[0]["stale"] for name in ("bot", event.flow_hash[:8]))
    assert stale_count() == before + 1
    assert "is stale" in call("status", redis_url=served.url).stdout
    served.redis.delete(entry % "old")
    shown = command("show", "bot")
    assert (shown.returncode, ", stale" in shown.stdout, "left the cache" in shown.stderr) == (1, True, True)


def test_a_pointer_without_usage_takes_it_from_the_graph_and_renews_nothing(served, tenant, stocked):
    event = stocked["bot"]
    rewrite(served, event, lambda fields: {key: fields[key] for key in fields.keys() - {"uses", "name", "runnable"}})
    entry = f"{PREFIX}:tenant:{tenant}:entry:{event.environment}:{event.flow_hash}"
    served.redis.expire(entry, 1000)
    with served.client(allow_custom_components=False) as client:
        (found,) = client.flows(tenant=tenant, uses="TEAM_KEY")
    assert (found.uses, found.runnable, served.redis.ttl(entry) <= 1000) == (event.uses, True, True)


def test_a_graph_shows_the_same_usage_as_its_flow(client):
    for saved in (*starter_flows().values(), *(path.read_bytes() for path in ROOT.glob("examples/flows/*.json"))):
        if (outcome := assemble(saved, instantiate=False)).graph:
            found = _usage_of(outcome.graph, client.settings)
            assert found.model_copy(update={"components": []}) == outcome.uses.model_copy(update={"components": []})
            assert found.components == sorted({vertex.type for vertex in outcome.graph.vertices})


def test_many_pages_come_in_order_past_damage_and_within_the_tenant(served, client, tenant):
    root = f"{PREFIX}:tenant:{tenant}"
    ended(client, b"{", tenant, flow_id="seed"), ended(client, b"{", f"{tenant}*", flow_id="other")
    pointer, ids = served.redis.getdel(f"{root}:latest:seed"), [f"{number:03}" for number in range(600)]
    served.redis.mset({f"{root}:latest:{each}": pointer.replace('"seed"', f'"{each}"') for each in ids})
    served.redis.mset(
        {f"{root}:latest:x{at}": junk for at, junk in enumerate(["", "{", pointer[:38] + "[]", pointer[:-9]])}
    )
    served.redis.rpush(f"{root}:latest:list", "x")
    try:
        assert [each.flow_id for each in client.flows(tenant=tenant)] == ids
        assert [each.flow_id for each in client.flows(tenant=f"{tenant}*")] == ["other"]
        everyone = lines(call("flows", "--all-tenants", "--json", redis_url=served.url))
        assert [line["flow_id"] for line in everyone if line["tenant"].startswith(tenant)] == [*ids, "other"]
    finally:
        served.redis.delete(*served.redis.keys(f"{root}:latest:*"))


def test_a_wrong_filter_is_refused_and_an_empty_list_is_explained(client, command):
    for filters in ({"status": "broken"}, {"uses": 5}, {"tenant": "a", "all_tenants": True}):
        with pytest.raises(ArgumentError):
            list(client.flows(**filters))
    assert "Did you mean 'missing-package'?" in command("flows", "--code", "missing-pakage").stderr
    done = command("flows")
    assert (done.returncode, done.stdout, "--all-tenants" in done.stderr) == (0, "", True)
