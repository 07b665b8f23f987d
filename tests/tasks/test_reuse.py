"""An edit makes only the records of the vertices that it touched."""

import copy
import json
import uuid

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from flow_assembler import assemble
from tests.harness.servers import ended
from tests.support.builder import CODE, chain, codes, edge, field, flow, node, running, template_of
from tests.support.installed import starter_flows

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


ROUTER = running("def choose(self): self.stop('out')")
ASKS = running("def join(self) -> Message:\n    import absent_package")


def test_a_reused_finding_stops_runs_only_while_the_flow_leads_every_run_to_it(client, tenant):
    saved = flow([node("First-1"), node("Between-1"), node("Asks-1", code=ASKS)])
    saved["data"]["edges"] = [edge("First-1", "Between-1"), edge("Between-1", "Asks-1")]
    for number, (code, is_certain) in enumerate([(CODE, True), (ROUTER, False), (CODE + "\n", True)]):
        template_of(saved)["code"]["value"] = code
        event = ended(client, saved, tenant, reason="run")
        assert counts(event) == ((1, 2) if number else (3, 0))
        assert [(found.code, found.stops_run) for found in event.diagnostics] == [("run-needs-package", is_certain)]
        assert [(each.name, each.needed) for each in event.references.items] == [("absent_package", is_certain)]


def test_a_secret_of_a_reused_vertex_is_hidden_in_the_fault_of_another(client, tenant):
    secret = "sk-" + uuid.uuid4().hex
    saved = flow([node("Holds-1", fields={"key": field(secret, password=True)}), node("Tells-1")])
    ended(client, saved, tenant)
    template_of(saved, 1)["code"]["value"] = running(f"raise ValueError({secret!r})")
    event = ended(client, saved, tenant)
    assert counts(event) == (1, 1)
    assert event.diagnostics[0].message.endswith(": ***.")


def test_the_sound_vertices_of_a_rejected_flow_are_reused_once_it_is_mended(client, tenant):
    saved = chain(3)
    template_of(saved, 2)["count"] = field([1], "int")
    assert codes(ended(client, saved, tenant)) == ["invalid-field-value"]
    template_of(saved, 2)["count"] = field(1, "int")
    event = ended(client, saved, tenant)
    assert (event.status, counts(event)) == ("assembled", (1, 2))


LOOKS = {
    "the graph": "self.graph.get_vertex('Far-1').params['text']",
    "all vertices": "given['_vertex'].graph.vertices[0].params['text']",
    "a linked vertex": "given['_parameters']['text'].params['text']",
}


def looking(expression):
    return running(f"""
        def __init__(self, **given):
            super().__init__(**given)
            self._outputs_map["out"].types = [{expression}]
    """)


@pytest.mark.parametrize("name", LOOKS)
def test_a_constructor_that_looks_beyond_its_node_is_never_reused(name, client, tenant):
    saved = flow(
        [node("Far-1"), node("Looks-1", code=looking(LOOKS[name])), node("Other-1")], [edge("Far-1", "Looks-1")]
    )
    for text, expected in [("first", (3, 0)), ("second", (2, 1))]:
        template_of(saved)["text"]["value"] = text
        event = ended(client, saved, tenant)
        assert counts(event) == expected
        assert client.get(event.flow_hash, tenant=tenant).graph.vertex("Looks-1").component.outputs[0].types == [text]


def test_a_constructor_that_looks_beyond_its_part_gets_the_whole_flow(server, start_worker):
    start_worker(part_vertices=2)
    saved = chain(9)
    saved["data"]["nodes"].append(node("Looks-1", code=looking("str(len(self.graph.vertices))")))
    assert server.client().assemble(saved).graph.vertex("Looks-1").component.outputs[0].types == ["10"]


@pytest.mark.parametrize("name", ["Simple Agent", "Basic Prompting"])
def test_the_shipped_constructors_are_reused(name, client, tenant):
    saved = json.loads(starter_flows()[name])
    first = ended(client, saved, tenant)
    saved["data"]["nodes"].append(node("New-1"))
    assert counts(ended(client, saved, tenant)) == (1, first.instantiated)


@pytest.mark.long
def test_another_worker_reuses_unless_the_setting_is_off(server, start_worker):
    client, saved = server.client(), chain(3)
    for text, reuses, expected in [("a", True, (3, 0)), ("b", True, (1, 2)), ("c", False, (3, 0))]:
        worker = start_worker(reuse_instances=reuses)
        template_of(saved)["text"]["value"] = text
        assert counts(ended(client, saved, None)) == expected
        worker.teardown()


FIELDS = [
    field("KEY", load_from_db=True, required=True),
    field("", required=True, display_name="Label"),
    field([], "model", required=True),
    field([{"name": "m", "provider": "Anthropic"}], "model"),
    field("", "file", file_path="/etc/hostname"),
    field("off", "bool"),
    field([1], "int"),
    field("(1, 2)", "code"),
]
SOURCES = [CODE, TELLING, ROUTER, ASKS, "import absent\n" + CODE, "import yaml\n" + CODE, running("yaml"), ""]

position = st.integers(0, 4)
edits = st.one_of(
    st.tuples(st.just("value"), position, st.sampled_from(["a", "b", "bad"])),
    st.tuples(st.just("code"), position, st.sampled_from(SOURCES)),
    st.tuples(st.just("field"), position, st.sampled_from(FIELDS)),
    st.tuples(st.just("link"), position, position),
    st.tuples(st.just("misfit"), position, position),
    st.tuples(st.just("unlink"), position, st.none()),
    st.tuples(st.just("freeze"), position, st.booleans()),
    st.tuples(st.just("swap"), position, position),
    st.tuples(st.just("add"), position, st.sampled_from(["ChatInput-1", "Listen-1", "Step-0"])),
)


def edited(saved, kind, at, value):
    saved = copy.deepcopy(saved)
    nodes, edges = saved["data"]["nodes"], saved["data"]["edges"]
    if kind in ("link", "misfit"):
        edges.append(edge(f"Step-{at}", f"Step-{value}", takes=["Message" if kind == "link" else "Tool"]))
    elif kind == "unlink":
        del edges[at : at + 1]
    elif kind == "freeze":
        nodes[at]["data"]["node"]["frozen"] = value
    elif kind == "swap":
        nodes[at], nodes[value] = nodes[value], nodes[at]
    elif kind == "add":
        nodes.append(node(value))
        edges.append(edge(value, f"Step-{at}", "parts"))
    elif kind == "field":
        template_of(saved, at)["more"] = value
    else:
        template_of(saved, at)["text" if kind == "value" else "code"]["value"] = value
    return saved


def verdict(outcome):
    return outcome.model_dump(exclude={"cached", "name", "dry_run"})


@settings(max_examples=50, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(edits, min_size=1, max_size=6))
def test_after_any_edits_the_result_is_that_of_a_full_assembly(client, changes):
    tenant = uuid.uuid4().hex
    saved = flow([node(f"Step-{number}", code=TELLING) for number in range(5)], [edge("Step-0", "Step-1")])
    assert client.assemble(saved, tenant=tenant).status == "assembled"
    for change in changes:
        saved = edited(saved, *change)
        assert verdict(client.assemble(saved, tenant=tenant)) == verdict(assemble(saved))
