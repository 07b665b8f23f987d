"""An edit constructs only the vertices that it touched."""

import copy
import uuid

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flow_assembler import assemble
from tests.harness.servers import ended
from tests.support.builder import CODE, chain, edge, flow, node, running, template_of

# Its outputs show what the constructor was given, so a stale answer would show in the graph.
TELLING = running("""
    def __init__(self, **given):
        super().__init__(**given)
        seen = {name: getattr(value, "id", value) for name, value in given["_parameters"].items() if name == "text"}
        if seen.get("text") == "bad":
            raise ValueError("bad")
        ends = [(edge.source_id, edge.target_id) for edge in given["_vertex"].edges]
        self._outputs_map["out"].types = [str(seen), str(ends)]
""")


def counts(event):
    return event.instantiated, event.reused


def test_a_new_value_constructs_one_vertex_and_a_new_edge_two(client, tenant):
    saved = chain(5)
    assert counts(ended(client, saved, tenant)) == (5, 0)
    template_of(saved, 2)["text"]["value"] = "edited"
    assert counts(ended(client, saved, tenant)) == (1, 4)
    saved["data"]["edges"].append(edge("Step-0", "Step-4", "parts"))
    assert counts(ended(client, saved, tenant)) == (2, 3)


@pytest.mark.long
def test_another_worker_reuses_unless_the_setting_is_off(server, start_worker):
    client, saved = server.client(), chain(3)
    for text, reuses, expected in [("a", True, (3, 0)), ("b", True, (1, 2)), ("c", False, (3, 0))]:
        worker = start_worker(reuse_instances=reuses)
        template_of(saved)["text"]["value"] = text
        assert counts(ended(client, saved, None)) == expected
        worker.teardown()


position = st.integers(0, 4)
edits = st.one_of(
    st.tuples(st.just("value"), position, st.sampled_from(["a", "b", "bad"])),
    st.tuples(st.just("code"), position, st.sampled_from([CODE, TELLING, "import absent\n" + CODE])),
    st.tuples(st.just("link"), position, position),
    st.tuples(st.just("unlink"), position, st.none()),
    st.tuples(st.just("freeze"), position, st.booleans()),
)


def edited(saved, kind, at, value):
    saved = copy.deepcopy(saved)
    edges = saved["data"]["edges"]
    if kind == "link":
        edges.append(edge(f"Step-{at}", f"Step-{value}"))
    elif kind == "unlink":
        del edges[at : at + 1]
    elif kind == "freeze":
        saved["data"]["nodes"][at]["data"]["node"]["frozen"] = value
    else:
        template_of(saved, at)["text" if kind == "value" else "code"]["value"] = value
    return saved


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(edits, min_size=1, max_size=5))
def test_after_any_edits_the_result_is_that_of_a_full_assembly(client, changes):
    tenant = uuid.uuid4().hex
    saved = flow([node(f"Step-{number}", code=TELLING) for number in range(5)], [edge("Step-0", "Step-1")])
    assert client.assemble(saved, tenant=tenant).status == "assembled"
    for change in changes:
        saved = edited(saved, *change)
        queued, full = client.assemble(saved, tenant=tenant), assemble(saved)
        assert (queued.status, queued.diagnostics, queued.graph) == (full.status, full.diagnostics, full.graph)
