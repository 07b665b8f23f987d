import pytest

from tests.support.builder import CODE, codes, edge, field, node
from tests.support.shortcuts import structure


def typed(id, template_type, type=None):
    return node(id, type=type, fields={"_type": template_type}, base_classes=["Message"])


@pytest.mark.parametrize(
    ("saved", "kind"),
    [
        *[
            (saved, "interface")
            for name in ("ChatInput", "ChatOutput", "TextInput", "TextOutput", "DataOutput", "Webhook")
            for saved in (node(f"{name}-1-2", type="Other"), node("Other-1", type=name))
        ],
        *[(node(f"{name}-1"), "state") for name in ("SharedState", "Notify", "Listen")],
        (node("Notify-1", type="ChatInput"), "interface"),
        (node("Other-1", type="Notify"), "component"),
        (node("CustomComponent-1"), "component"),
        (typed("Component-1", "CustomComponent"), "custom_component"),
        (typed("CustomComponent-1", "old", "Component"), "custom_component"),
        (typed("Other-1", "old", "Component"), "component"),
        (typed("Other-1", "old"), "base"),
    ],
)
def test_the_first_rule_that_fits_gives_the_kind(saved, kind):
    assert structure([saved]).graph.vertices[0].kind == kind


def test_vertices_are_listed_by_their_roles():
    graph = structure(
        [
            node("ChatInput-1", fields={"session_id": field()}),
            node("Asks-1", is_input=True),
            node("Tells-1", is_output=True),
            node("TextOutput-1"),
            node("Listen-1"),
        ]
    ).graph
    assert graph.input_vertices == ["ChatInput-1", "Asks-1"]
    assert graph.output_vertices == ["Tells-1", "TextOutput-1"]
    assert graph.state_vertices == ["Listen-1"]
    assert graph.session_id_vertices == ["ChatInput-1"]


def test_notes_are_skipped_however_they_look():
    assert [vertex.id for vertex in structure([{"type": "noteNode"}, node("Only-1")]).graph.vertices] == ["Only-1"]


def test_an_empty_flow_assembles():
    graph = structure([]).graph
    assert (graph.vertices, graph.edges, graph.layers) == ([], [], [])


def test_entries_of_a_template_that_are_no_objects_are_skipped():
    outcome = structure([node("Only-1", fields={"flag": True, "words": ["a"], "none": None})])
    assert sorted(outcome.graph.vertices[0].params) == ["parts", "text"]


def test_source_is_no_param_and_is_stored_once():
    graph = structure([node("One-1"), node("Two-1", code=CODE.split("\n"))]).graph
    assert list(graph.sources.values()) == [CODE]
    assert {vertex.source_sha256 for vertex in graph.vertices} == set(graph.sources)
    assert graph.to_json().count(b"class Words") == 1


def test_of_nodes_with_one_id_the_last_stands_as_in_lfx():
    twins = [node("Twin-1", text) for text in ("first", "second", "last")]
    outcome = structure([*twins, node("End-1")], [edge("Twin-1", "End-1")])
    assert (outcome.runnable, codes(outcome)) == (True, ["duplicate-node-id"])
    assert outcome.graph.vertex("Twin-1").params["text"].value == "last"
    assert outcome.diagnostics[0].vertex_id == "Twin-1"


@pytest.mark.parametrize(
    "path",
    [
        "id",
        "data",
        "data.id",
        "data.type",
        "data.node",
        "data.node.template",
        "data.node.template._type",
        "data.node.outputs",
    ],
)
def test_a_node_that_lacks_a_part_is_one_error_and_its_edges_add_none(path):
    broken = holder = node("Broken-1")
    *parents, last = path.split(".")
    for key in parents:
        holder = holder[key]
    del holder[last]
    needy = node("End-1", fields={"text": field(required=True, input_types=["Message"])})
    outcome = structure([broken, needy], [edge("Broken-1", "End-1")])
    assert codes(outcome) == ["malformed-node"]
    assert outcome.diagnostics[0].vertex_id == "Broken-1"
    assert last in outcome.diagnostics[0].message


def test_an_older_node_needs_base_classes_in_place_of_outputs():
    old = typed("Old-1", "CustomComponent")
    del old["data"]["node"]["outputs"]
    assert codes(structure([old])) == []
    del old["data"]["node"]["base_classes"]
    assert codes(structure([old])) == ["malformed-node"]
