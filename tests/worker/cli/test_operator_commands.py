"""`status`, `show` and `drop`."""

import pytest

from tests.harness.commands import call, lines, write
from tests.harness.processes import ROOT, eventually
from tests.harness.servers import ended
from tests.support.builder import chain, edge, flow, node

FLOWS = ROOT / "examples" / "flows"


@pytest.mark.parametrize("redis_options", [("--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru")])
def test_status_shows_workers_queues_lag_and_an_unsafe_policy(server, start_worker):
    client = server.client()
    start_worker(queues="save")
    next(client.results("slow", timeout=0), None)
    ended(client, chain())
    waiting = client.submit(chain(), reason="warmup")
    eventually(lambda: lines(call("status", "--json", redis_url=server.url))[0]["workers"][0]["is_ready"])
    rows = [line.split() for line in call("status", redis_url=server.url).stdout.splitlines()]
    assert ["warmup", "1"] in [row[:2] for row in rows]
    assert ["assembled", "1", "slow", "1", "0", "1"] in rows
    assert ["yes", "2", "save"] in [row[1:4] for row in rows]
    (report,) = lines(call("status", "--json", redis_url=server.url))
    assert any("allkeys-lru" in warning for warning in report["warnings"])
    start_worker()
    client.wait(waiting)


def test_show_finds_a_flow_by_file_hash_and_id(served, client, tenant):
    event = ended(client, (FLOWS / "group.json").read_bytes(), tenant, flow_id="mine")
    shown = [
        call("show", name, "--tenant", tenant, redis_url=served.url).stdout.partition("\n")[2]
        for name in (FLOWS / "group.json", event.flow_hash, event.flow_hash[:12], "mine")
    ]
    assert len(set(shown)) == 1
    assert all(word in shown[0] for word in ("Layers", "Groups", "Links", "Suffix-1"))
    assert call("show", "mine", "--tenant", "another", redis_url=served.url).returncode == 1


@pytest.mark.parametrize(
    ("form", "box", "cycle"), [("mermaid", "subgraph ", "==>"), ("dot", "subgraph cluster", "penwidth")]
)
def test_a_picture_has_boxes_for_groups_and_marks_cycles(form, box, cycle):
    grouped, looped = (call("show", FLOWS / name, "--format", form).stdout for name in ("group.json", "loop.json"))
    assert (box in grouped, cycle in grouped, box in looped, cycle in looped) == (True, False, False, True)


@pytest.mark.parametrize("form", ["mermaid", "dot"])
def test_a_name_adds_no_statement_to_a_picture(tmp_path, form):
    def picture(name):
        path = write(tmp_path / "flow.json", flow([node("A-1", display_name=name), node("B-1")], [edge("A-1", "B-1")]))
        return call("show", path, "--format", form).stdout.replace('\\"', "")

    odd, plain = picture('"]\nclick n0 "x\\"; <b>'), picture("plain")
    assert [odd.count(mark) for mark in '\n"'] == [plain.count(mark) for mark in '\n"']


def test_drop_removes_one_flow_tenant_or_group_and_no_other(served, client, tenant):
    def drop(*arguments):
        return call("drop", *arguments, redis_url=served.url).returncode

    starred = f"{tenant[:8]}*"
    one, two = (ended(client, chain(length), tenant, flow_id=f"f{length}") for length in (1, 2))
    ended(client, chain(1), starred)
    assert drop("flow", "f1", "--tenant", tenant) == 0
    assert client.latest("f1", tenant=tenant) is client.get(one.flow_hash, tenant=tenant) is None
    assert drop("tenant", starred) == 0
    assert client.get(one.flow_hash, tenant=starred) is None
    assert client.get(two.flow_hash, tenant=tenant)
    next(client.results("old"))
    assert [drop("group", "old"), drop("group", "old")] == [0, 1]
