import pytest

from flow_assembler.model.errors import ArgumentError
from tests.support.builder import codes, edge, field, group, loop_back, node, output, proxied
from tests.support.shortcuts import structure


def wires(graph):
    return [(each.source, each.output, each.target, each.param) for each in graph.edges]


def nested(value="", **outer_options):
    inner = group(
        "Inner-g",
        [node("Deep-1", "own"), node("Deep-2")],
        [edge("Deep-1", "Deep-2")],
        fields={"entry": proxied("Deep-1", "text", "from inner")},
        outputs={"exit": ("Deep-2", "out")},
    )
    return group(
        "Outer-g",
        [inner],
        fields={"door": proxied("Inner-g", "entry", value)},
        outputs={"result": ("Inner-g", "exit")},
        **outer_options,
    )


def through_nested(**options):
    edges = [edge("Head-1", "Outer-g", "door", proxy=("Inner-g", "entry")), edge("Outer-g", "Foot-1", out="result")]
    return structure([node("Head-1"), nested(**options), node("Foot-1")], edges)


def test_edges_reach_through_nested_groups_and_inner_edges_come_first():
    outcome = through_nested()
    assert codes(outcome) == []
    assert wires(outcome.graph) == [
        ("Deep-1", "out", "Deep-2", "text"),
        ("Head-1", "out", "Deep-1", "text"),
        ("Deep-2", "out", "Foot-1", "text"),
    ]


def test_members_know_their_own_group_and_the_outermost_one():
    graph = through_nested().graph
    assert {vertex.id: (vertex.parent_id, vertex.top_level_id) for vertex in graph.vertices} == {
        "Head-1": (None, "Head-1"),
        "Foot-1": (None, "Foot-1"),
        "Deep-1": ("Inner-g", "Outer-g"),
        "Deep-2": ("Inner-g", "Outer-g"),
    }
    assert graph.parent_child_map == {"Outer-g": ["Inner-g"], "Inner-g": ["Deep-1", "Deep-2"]}


def test_progress_folds_onto_the_outermost_group():
    graph = through_nested().graph
    assert graph.fold(["Head-1", "Deep-2", "Deep-1", "Foot-1"]) == ["Head-1", "Outer-g", "Foot-1"]
    with pytest.raises(ArgumentError, match="Nowhere-1"):
        graph.fold(["Nowhere-1"])


def test_a_frozen_group_freezes_its_members_at_every_depth():
    graph = through_nested(frozen=True).graph
    assert [vertex.id for vertex in graph.vertices if vertex.frozen] == ["Deep-1", "Deep-2"]


def test_a_group_that_is_not_frozen_thaws_its_members():
    assert not structure([group("Box-g", [node("In-1", frozen=True)])]).graph.vertex("In-1").frozen


def test_the_outermost_value_reaches_through_nested_groups():
    assert structure([nested("from outer")]).graph.vertex("Deep-1").params["text"].value == "from outer"


def test_a_replaced_field_keeps_how_the_member_shows_it():
    member = node("In-1", fields={"text": field("own", show=False, advanced=True, display_name="Own name")})
    box = group("Box-g", [member], fields={"t": proxied("In-1", "text", "given", advanced=False, display_name="T")})
    vertex = structure([box]).graph.vertex("In-1")
    saved = vertex.node["node"]["template"]["text"]
    assert [saved[key] for key in ("value", "show", "advanced", "display_name")] == ["given", False, True, "Own name"]
    assert "text" not in vertex.params


def test_a_proxy_replaces_a_members_code_whatever_type_the_group_gives_the_field():
    graph = structure([group("Box-g", [node("In-1")], fields={"c": proxied("In-1", "code", "other = 1")})]).graph
    assert list(graph.sources.values()) == ["other = 1"]
    assert graph.vertex("In-1").node["node"]["template"]["code"]["type"] == "code"


def test_any_node_that_holds_a_flow_is_a_group():
    box = group("Box-g", [node("In-1")])
    box["data"]["type"] = "Anything"
    assert [vertex.id for vertex in structure([box]).graph.vertices] == ["In-1"]


def test_entries_of_a_groups_template_that_are_no_objects_are_skipped():
    fields = {"ready": True, "label": "x", "none": None, "t": proxied("In-1", "text", "given")}
    outcome = structure([group("Box-g", [node("In-1")], fields=fields)])
    assert (codes(outcome), outcome.runnable) == (["group-repaired"], False)
    assert outcome.graph.vertex("In-1").params["text"].value == "given"


def test_notes_in_a_group_are_no_members():
    note = {"id": "note-1", "type": "noteNode", "data": {}}
    assert structure([group("Box-g", [note, node("In-1")])]).graph.parent_child_map == {"Box-g": ["In-1"]}


def test_an_output_proxy_wins_over_a_members_prefix():
    box = group("Box-g", [node("In-1"), node("In-2")], outputs={"In-1_out": ("In-2", "out")})
    graph = structure([box, node("Foot-1")], [edge("Box-g", "Foot-1", out="In-1_out")]).graph
    assert wires(graph) == [("In-2", "out", "Foot-1", "text")]


def test_without_a_proxy_the_member_whose_id_prefixes_the_handle_is_the_source():
    box = group("Box-g", [node("In-1"), node("In-1_b", outputs=[output("the_end")])])
    outcome = structure([box, node("Foot-1")], [edge("Box-g", "Foot-1", out="In-1_b_the_end")])
    assert codes(outcome) == []
    assert wires(outcome.graph) == [("In-1_b", "the_end", "Foot-1", "text")]


def test_otherwise_the_one_member_that_feeds_no_other_is_the_source():
    box = group("Box-g", [node("In-1"), node("In-2")], [edge("In-1", "In-2")])
    outcome = structure([box, node("Foot-1")], [edge("Box-g", "Foot-1")])
    assert codes(outcome) == []
    assert outcome.graph.predecessor_map["Foot-1"] == ["In-2"]


def test_of_several_last_members_the_first_is_taken_with_a_warning():
    outcome = structure([group("Box-g", [node("In-2"), node("In-1")]), node("Foot-1")], [edge("Box-g", "Foot-1")])
    assert codes(outcome, "warning") == ["group-output-guessed"]
    assert outcome.graph.predecessor_map["Foot-1"] == ["In-2"]


def test_a_handle_of_type_group_node_loses_its_prefix():
    leaving = edge("Box-g", "Foot-1", out="stale_the_end")
    leaving["data"]["sourceHandle"]["dataType"] = "GroupNode"
    box = group("Box-g", [node("In-1", outputs=[output("the_end")])])
    assert wires(structure([box, node("Foot-1")], [leaving]).graph) == [("In-1", "the_end", "Foot-1", "text")]


@pytest.mark.parametrize(
    "crossing",
    [
        edge("Other-1", "Box-g", proxy=("Gone-1", "text")),
        edge("Other-1", "Box-g"),
        edge("Box-g", "Other-1", out="lost"),
    ],
    ids=["into a lost member", "in without a proxy", "out of a lost member"],
)
def test_a_proxy_that_an_edge_needs_must_name_a_member(crossing):
    box = group("Box-g", [node("In-1")], outputs={"lost": ("Gone-1", "out")})
    outcome = structure([box, node("Other-1")], [crossing])
    assert (outcome.status, codes(outcome)) == ("rejected", ["group-proxy-broken"])
    assert outcome.diagnostics[0].vertex_id == "Box-g"


def test_a_broken_proxy_that_no_edge_needs_is_no_fault():
    box = group("Box-g", [node("In-1")], fields={"t": proxied("Gone-1", "text")}, outputs={"o": ("Gone-1", "out")})
    assert codes(structure([box])) == []


def test_a_value_for_a_field_that_the_member_lacks_names_the_nearest():
    (found,) = structure([group("Box-g", [node("In-1")], fields={"t": proxied("In-1", "txet")})]).diagnostics
    assert (found.code, found.field) == ("group-proxy-broken", "txet")
    assert "'text'" in found.hint


def test_a_loop_inside_a_group_is_a_cycle_and_so_are_the_edges_that_touch_it():
    box = group(
        "Box-g",
        [node("Loop-1", outputs=[output("item"), output("done")]), node("Body-1")],
        [edge("Loop-1", "Body-1", out="item"), loop_back("Body-1", "Loop-1", "item")],
        outputs={"result": ("Loop-1", "done")},
    )
    graph = structure([box, node("Foot-1")], [edge("Box-g", "Foot-1", out="result")]).graph
    assert graph.cycle_vertices == ["Body-1", "Loop-1"]
    assert [each.is_cycle for each in graph.edges] == [True] * 3


@pytest.mark.parametrize(("member", "code"), [("Box-g", "malformed-node"), ("Other-1", "duplicate-node-id")])
def test_an_id_may_not_repeat_across_levels(member, code):
    nodes = [group("Box-g", [node(member)]), node("Other-1")]
    outcome = structure(nodes, [edge("Other-1", "Box-g", proxy=(member, "text"))])
    assert codes(outcome) == [code]
