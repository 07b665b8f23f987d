"""A large flow's constructors are shared among idle slots, and its outcome is the one that a single slot gives."""

import uuid
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flow_assembler import Settings, assemble
from flow_assembler.assembly import constructing_here
from flow_assembler.catalog.components import load_policy
from flow_assembler.flows.canonical import canonicalize
from flow_assembler.model.timings import Stopwatch
from flow_assembler.pipeline import build_structure
from flow_assembler.recording import make_records
from flow_assembler.runtime.releases import installed_release
from flow_assembler.store import removal
from flow_assembler.store.redis.connections import Connection
from tests.harness.processes import eventually
from tests.harness.servers import ended
from tests.support.builder import CODE, chain, codes, edge, flow, node, output, running, template_of
from tests.support.installed import starter_flows
from tests.tasks.test_reuse import TELLING, edited, edits, verdict

SETTINGS = Settings()
SMALL_PARTS = {"part_vertices": 2}


def offer_keys(server):
    return [key for kind in ("*:parts*", "*:replies:*") for key in server.redis.keys(kind)]


def with_code(saved, codes_by_position):
    for position, code in codes_by_position.items():
        template_of(saved, position)["code"]["value"] = code
    return saved


def meeting(folder):
    """Code for a flow's first and last vertex. The first waits for the last, so only a helper lets the job go on."""
    sign = str(folder / uuid.uuid4().hex)
    first = f"import os, time\nwhile not os.path.exists({sign!r}):\n    time.sleep(0.01)\n"
    return first, f"open({sign!r}, 'w').close()\n"


def helped(folder, length=12, *, last_also="", code=CODE):
    """A helper has replied to the last part, and has come to the one before it, when the job's first vertex ends."""
    first, last = meeting(folder)
    return with_code(chain(length, code=code), {0: running(first), -3: running(last + last_also)})


@pytest.fixture
def two_slots(server, start_worker):
    start_worker(concurrency=2, **SMALL_PARTS)
    yield server.client()
    eventually(lambda: not offer_keys(server), 10)


def test_a_shared_flow_ends_as_it_does_in_one_process(two_slots, tmp_path):
    saved = helped(tmp_path, code=TELLING)
    saved["data"]["edges"] += [edge("Step-1", "Step-11", "parts"), edge("Step-10", "Step-2", "parts")]
    event = ended(two_slots, saved)
    assert (event.instantiated, event.reused) == (12, 0)
    assert 2 <= event.shared <= 10
    assert verdict(two_slots.get(event.flow_hash)) == verdict(assemble(saved))

    template_of(saved, 11)["text"]["value"] = "edited"
    event = ended(two_slots, saved)
    assert (event.instantiated, event.reused, event.shared) == (1, 11, 0)
    assert verdict(two_slots.get(event.flow_hash)) == verdict(assemble(saved))

    faulty = with_code(helped(tmp_path), {3: "import absent\n" + CODE, 6: running("1 / 0"), 8: running("{}[0]")})
    assert verdict(two_slots.assemble(faulty)) == verdict(assemble(faulty))

    looks_further = running("""
        def __init__(self, **given):
            super().__init__(**given)
            given["_vertex"].graph.get_vertex("Step-0")
    """)
    assert ended(two_slots, with_code(chain(12), {7: looks_further})).status == "assembled"


def when_constructed(statement):
    return running(f"def __init__(self, **given):\n    super().__init__(**given)\n    {statement}")


@pytest.mark.parametrize("length", [4, 12])
@pytest.mark.parametrize(
    "statement",
    [
        "assert self._vertex.has_cycle_edges",
        "assert 'Component' in type(given['_parameters']['text']).__name__",
        "Component.map_outputs = None if len(self.graph.vertices) in (4, 12) else Component.map_outputs",
    ],
    ids=["a cycle", "its neighbour's class", "a patch after a look around"],
)
def test_an_edited_vertex_meets_what_it_does_in_a_new_flow(two_slots, statement, length):
    saved = chain(length)
    saved["data"]["edges"].append(edge(f"Step-{length - 1}", "Step-0"))
    ended(two_slots, saved, reason="run")
    with_code(saved, {1: when_constructed(statement)})
    warm, cold = (two_slots.assemble(saved, tenant=tenant) for tenant in (None, "cold"))
    assert verdict(warm) == verdict(cold)
    assert warm.status == ("rejected" if "map_outputs" in statement else "assembled")


def test_a_crash_hides_the_later_vertices_findings_whether_or_not_they_have_records(two_slots):
    saved = flow([node("First-1"), node("Stale-1", outputs=[output(method="gone")])], [edge("Absent-1", "First-1")])
    assert codes(ended(two_slots, saved, reason="run")) == ["unknown-vertex", "stale-output"]
    with_code(saved, {0: running("import os\nos._exit(3)")})
    assert [codes(ended(two_slots, saved, tenant, reason="run")) for tenant in (None, "cold")] == [
        ["unknown-vertex"]
    ] * 2


@settings(max_examples=12, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(edits, min_size=1, max_size=4))
def test_after_any_edits_a_flow_in_parts_equals_the_same_flow_assembled_cold(two_slots, changes):
    tenant, saved = uuid.uuid4().hex, chain(10, code=TELLING)
    for change in [("value", 0, "first"), *changes]:
        saved = edited(saved, *change)
        assert verdict(two_slots.assemble(saved, tenant=tenant)) == verdict(assemble(saved))


@pytest.mark.parametrize("length", [4, 12])
def test_a_failing_constructor_has_no_other_constructed_again(two_slots, tmp_path, length):
    log = tmp_path / "constructed"
    noting = running(f"""
        def __init__(self, **given):
            super().__init__(**given)
            with open({str(log)!r}, "a") as log:
                print(given["_id"], file=log)
            assert given["_id"] != "Step-1"
    """)
    for _ in range(4):  # A child that has been used has its faults confirmed by another.
        ended(two_slots, chain(2, uuid.uuid4().hex), reason="run")
    assert codes(ended(two_slots, chain(length, code=noting), reason="run")) == ["component-error"]
    times = Counter(log.read_text().split())
    assert times.pop("Step-1") == 2
    # A helper that is late has its part done again, and it never takes the first.
    assert (len(times), times["Step-0"]) == (length - 1, 1)


@pytest.mark.long
def test_a_crash_names_the_first_vertex_that_crashes(two_slots, tmp_path):
    crash = "import os\nos._exit(3)"
    event = ended(two_slots, with_code(helped(tmp_path, last_also=crash), {4: running(crash)}))
    assert [(found.code, found.vertex_id) for found in event.diagnostics] == [("component-crashed", "Step-4")]


@pytest.mark.long
def test_what_one_constructor_leaves_behind_reaches_the_later_ones_as_in_one_child(two_slots):
    leaves, reads = "import os\nos.environ['LEFT'] = 'x'", "import os\nassert 'LEFT' not in os.environ"
    event = ended(two_slots, with_code(chain(12), {1: running(leaves), 10: running(reads)}))
    found = [(each.code, each.vertex_id) for each in event.diagnostics]
    assert found == [("component-left-state", "Step-1"), ("component-error", "Step-10")]


def hanging_once(folder):
    """Its ninth vertex hangs the first time, which is in a helper."""
    once = str(folder / uuid.uuid4().hex)
    return f"import os, time\nif not os.path.exists({once!r}):\n    os.mkdir({once!r})\n    time.sleep(600)\n", once


def test_a_helper_that_hangs_keeps_neither_the_job_nor_a_save_waiting(server, start_worker, gate, tmp_path):
    start_worker(concurrency=2, component_timeout_seconds=600, **SMALL_PARTS)
    client, (hang, began) = server.client(), hanging_once(tmp_path)
    job = client.submit(with_code(chain(12), {0: running(gate.statements), -1: running(hang)}))
    eventually((tmp_path / began).exists)
    assert client.assemble(chain(1), tenant="other", timeout=60).status == "assembled"
    assert ended(client, chain(2), "other").status == "assembled"
    gate.open()
    event = client.wait(job, 60)
    assert (event.status, event.instantiated, event.shared) == ("assembled", 12, 0)
    assert offer_keys(server) == []


def test_a_dropped_flow_loses_the_records_that_a_helper_made_for_a_job_that_never_ended(two_slots, server, gate):
    job = two_slots.submit(with_code(chain(12), {0: running(gate.statements)}), flow_id="f")
    eventually(lambda: len(server.redis.keys("*:instance:*")) == 10)
    two_slots.cancel(job)
    with closing(Connection(two_slots.settings)) as connection:
        connection.run(removal.drop_latest(two_slots.settings, "f", None))
    assert server.redis.keys("*:instance*") == []


@pytest.mark.long
def test_the_part_of_a_killed_worker_is_done_again(server, start_worker, gate, tmp_path):
    start_worker(concurrency=1, queues="save", **SMALL_PARTS)
    helper = start_worker(concurrency=2, queues="large", **SMALL_PARTS)
    client, (hang, began) = server.client(), hanging_once(tmp_path)
    saved = with_code(chain(12), {0: running(gate.statements), -3: running(hang)})
    job = client.submit(saved)
    eventually((tmp_path / began).exists)
    for process in helper.family():
        process.kill()
    gate.open()
    event = client.wait(job, 60)
    assert event.instantiated == 12
    assert verdict(client.get(event.flow_hash)) == verdict(assemble(saved))
    assert (server.events(), offer_keys(server)) == ([event], [])


@pytest.mark.long
def test_only_workers_of_the_same_environment_help(server, start_worker, gate):
    start_worker(concurrency=1, queues="save", **SMALL_PARTS)
    start_worker(concurrency=2, queues="large", blocked_components="Other", **SMALL_PARTS)
    client = server.client()
    job = client.submit(with_code(chain(12), {0: running(gate.statements)}))
    gate.wait_for(1)
    assert offer_keys(server) == []
    gate.open()
    assert client.wait(job, 60).shared == 0


@pytest.mark.long
def test_a_helper_gives_each_tenant_a_child_of_its_own(two_slots, tmp_path):
    noted = {}
    for tenant in ("a", "b"):
        log = tmp_path / tenant
        noting = running(f"import os\nwith open({str(log)!r}, 'a') as log:\n    print(os.getpid(), file=log)")
        assert ended(two_slots, helped(tmp_path, code=noting), tenant).shared
        noted[tenant] = set(log.read_text().split())
    assert len(noted["a"]) >= 2
    assert not noted["a"] & noted["b"]


@pytest.mark.long
def test_a_job_whose_offer_is_evicted_goes_on_alone(two_slots, server, gate):
    job = two_slots.submit(chain(12, code=running(gate.statements)))
    gate.wait_for(2)
    server.redis.delete(*offer_keys(server))
    gate.open()
    event = two_slots.wait(job, 60)
    assert (event.status, event.instantiated, codes(event)) == ("assembled", 12, [])


def units_of(saved):
    flow = canonicalize(saved, SETTINGS)
    return build_structure(flow, load_policy(SETTINGS), installed_release(), Stopwatch()).units


def records_of(part):
    return make_records(part, SETTINGS, constructing_here(SETTINGS), Stopwatch())


@pytest.mark.long
def test_each_vertex_of_the_starter_flows_has_the_same_record_in_a_part_of_its_own():
    assert len(starter_flows()) > 20
    for units in map(units_of, starter_flows().values()):
        alone = [each for part in units.cut(list(units.digests), 1) for each in records_of(part).items()]
        assert alone == list(records_of(units.whole(units.digests)).items())


def test_a_hub_does_not_carry_its_values_into_every_part():
    ids = [f"Step-{number}" for number in range(8)]
    units = units_of(flow([node("Hub-0", "x" * 50_000), *map(node, ids)], [edge("Hub-0", each) for each in ids]))
    assert [len(part.data) > 50_000 for part in units.cut(["Hub-0", *ids], 3)] == [True, False, False]
