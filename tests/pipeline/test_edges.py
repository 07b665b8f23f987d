import json

import pytest

from tests.support.builder import codes, edge, field, loop_back, node, output
from tests.support.shortcuts import structure

PAIR = [node("From-1"), node("To-1")]


def typed_pair(declares, accepts):
    return [node("From-1", outputs=[output(types=declares)]), node("To-1", fields={"text": field(input_types=accepts)})]


def changed(side, **changes):
    saved = edge("From-1", "To-1")
    saved["data"][side] |= changes
    return saved


@pytest.mark.parametrize(
    ("gives", "takes"), [("Data", "JSON"), ("JSON", "Data"), ("DataFrame", "Table"), ("Table", "DataFrame")]
)
def test_renamed_types_match_on_either_side(gives, takes):
    outcome = structure(typed_pair([gives], [takes]), [edge("From-1", "To-1", gives=[gives], takes=[takes])])
    assert codes(outcome) == []
    assert outcome.graph.edges[0].matched_type == gives


def test_the_matched_type_is_the_first_declared_one_that_fits():
    link = edge("From-1", "To-1", gives=["B"], takes=["B", "A"])
    assert structure(typed_pair(["C", "A", "B"], ["B", "A"]), [link]).graph.edges[0].matched_type == "A"


def test_handles_whose_types_do_not_meet_name_both_sides():
    nodes = [node("From-1", display_name="Reader"), node("To-1", display_name="Writer")]
    (found,) = structure(nodes, [edge("From-1", "To-1", gives=["Tool"], takes=["Table"])]).diagnostics
    assert (found.code, found.severity, found.vertex_id, found.field) == ("invalid-handles", "error", "To-1", "text")
    assert (found.edge.source, found.edge.target) == ("From-1", "To-1")
    assert all(part in found.message for part in ("'Reader' (From-1)", "'Writer' (To-1)", "Tool", "Table"))


def test_the_handles_own_type_counts_as_an_input_type():
    outcome = structure(typed_pair(["str"], []), [edge("From-1", "To-1", gives=["str"], takes=[])])
    assert outcome.graph.edges[0].matched_type == "str"


def test_an_output_that_was_renamed_is_answered_with_the_nearest_name():
    nodes = [node("From-1", outputs=[output("response"), output("tool")]), node("To-1")]
    (found,) = structure(nodes, [edge("From-1", "To-1", out="responses")]).diagnostics
    assert found.code == "no-matched-type"
    assert "'response'" in found.hint


def test_the_declared_output_is_checked_even_when_the_handles_agree():
    (found,) = structure(typed_pair(["Tool"], ["Message"]), [edge("From-1", "To-1")]).diagnostics
    assert found.code == "no-matched-type"
    assert "Tool" in found.message
    assert "Message" in found.message


def test_a_handle_without_input_types_is_matched_against_all_that_the_target_accepts():
    nodes = [node("From-1", outputs=[output(types=["Tool"])]), node("To-1", fields={"x": field(input_types=["Tool"])})]
    outcome = structure(nodes, [edge("From-1", "To-1", gives=["str"], takes=[])])
    assert outcome.graph.edges[0].matched_type == "Tool"
    assert codes(outcome) == ["input-type-mismatch"]


@pytest.mark.parametrize(
    ("gives", "takes", "expected"),
    [
        (["Message"], ["Data", "Message"], []),
        (["Message"], [], []),
        ([], [], ["invalid-handles"]),
        (["Message"], ["Data"], ["invalid-handles"]),
    ],
)
def test_a_loop_back_needs_a_typed_source_and_no_target_types_or_a_match(gives, takes, expected):
    nodes = [node("From-1"), node("Loop-1", type="Mine", outputs=[output("item", ["Data"])])]
    assert codes(structure(nodes, [loop_back("From-1", "Loop-1", "item", gives=gives, takes=takes)])) == expected


@pytest.mark.parametrize(("declares", "expected"), [(["Chain", "Message"], []), (["Chain"], ["no-matched-type"])])
def test_old_handles_compare_base_classes(declares, expected):
    old = node("From-1", fields={"_type": "CustomComponent"}, base_classes=declares)
    saved = edge("From-1", "To-1")
    saved["data"]["sourceHandle"] = {"baseClasses": ["Message"], "dataType": "From", "id": "From-1"}
    assert codes(structure([old, node("To-1")], [saved])) == expected


def test_edges_with_equal_handles_merge():
    outcome = structure(PAIR, [edge("From-1", "To-1") | {"id": "a"}, edge("From-1", "To-1") | {"id": "b"}])
    assert codes(outcome) == []
    assert (len(outcome.graph.edges), outcome.graph.in_degree_map["To-1"]) == (1, 1)


def test_parallel_edges_whose_handles_differ_stay():
    edges = [edge("From-1", "To-1", "parts"), edge("From-1", "To-1", "parts", takes=["Message", "Data"])]
    graph = structure(PAIR, edges).graph
    assert graph.predecessor_map["To-1"] == graph.vertex("To-1").params["parts"].sources == ["From-1", "From-1"]
    assert graph.in_degree_map["To-1"] == 2


@pytest.mark.parametrize(
    "write", [dict, lambda handle: json.dumps(handle).replace('"', "œ")], ids=["objects", "text with œ"]
)
def test_handles_at_the_edges_top_level_are_repaired(write):
    saved = edge("From-1", "To-1")
    saved |= {side: write(handle) for side, handle in saved.pop("data").items()}
    outcome = structure(PAIR, [saved])
    assert codes(outcome, "warning") == ["edge-repaired"]
    assert "Langflow refuses this edge" in outcome.diagnostics[0].message
    assert not outcome.runnable
    assert outcome.graph == structure(PAIR, [edge("From-1", "To-1")]).graph


def test_handles_written_with_bars_are_repaired():
    old = node("From-1", fields={"_type": "old"}, base_classes=["Chain", "Message"])
    saved = {
        "source": "From-1",
        "target": "To-1",
        "sourceHandle": "From|From-1|Chain|Message",
        "targetHandle": "Data;Message|text|To-1",
    }
    outcome = structure([old, node("To-1")], [saved])
    assert codes(outcome) == ["edge-repaired"]
    assert [(each.param, each.matched_type) for each in outcome.graph.edges] == [("text", "Message")]


@pytest.mark.parametrize(
    ("field_type", "expected"), [("Message", ["edge-repaired"]), ("str", ["edge-repaired", "invalid-handles"])]
)
def test_null_input_types_leave_the_handles_type_to_decide(field_type, expected):
    assert codes(structure(PAIR, [changed("targetHandle", inputTypes=None, type=field_type)])) == expected


def test_source_and_target_decide_over_the_handles_ids():
    outcome = structure(PAIR, [changed("targetHandle", id="From-1")])
    assert codes(outcome) == ["edge-repaired"]
    assert "refuse" not in outcome.diagnostics[0].message
    assert (outcome.graph.successor_map["From-1"], outcome.graph.cycle_vertices) == (["To-1"], [])


def test_an_edge_into_a_field_that_is_not_there_warns_and_binds_nothing():
    outcome = structure(PAIR, [edge("From-1", "To-1", "texts")])
    assert codes(outcome, "warning") == ["unknown-input"]
    assert "'text'" in outcome.diagnostics[0].hint
    assert "texts" not in outcome.graph.vertex("To-1").params
    assert outcome.graph.predecessor_map["To-1"] == ["From-1"]


def test_an_edge_cannot_supply_code():
    outcome = structure(PAIR, [edge("From-1", "To-1", "code")])
    assert codes(outcome) == ["unknown-input"]
    assert "code" not in outcome.graph.vertex("To-1").params


def test_a_field_that_no_longer_takes_the_type_warns_and_keeps_its_link():
    outcome = structure(typed_pair(["Message"], ["Table"]), [edge("From-1", "To-1")])
    assert codes(outcome, "warning") == ["input-type-mismatch"]
    assert outcome.graph.vertex("To-1").params["text"].sources == ["From-1"]


@pytest.mark.parametrize("ends", [("Gone-1", "To-1"), ("From-1", "Gone-1"), ("Gone-1", "Gone-2")])
def test_an_edge_to_a_deleted_node_is_one_error(ends):
    (found,) = structure(PAIR, [edge(*ends)]).diagnostics
    assert (found.code, found.vertex_id) == ("unknown-vertex", "Gone-1")


def test_handles_that_are_plain_words_are_answered_with_an_edge_that_works():
    saved = {"source": "From-1", "target": "To-1", "sourceHandle": "output", "targetHandle": "input"}
    (found,) = structure(PAIR, [saved]).diagnostics
    assert found.code == "malformed-edge"
    mended = structure(PAIR, [json.loads(found.hint[found.hint.index("{") :])])
    assert (codes(mended), mended.graph.successor_map["From-1"]) == ([], ["To-1"])


@pytest.mark.parametrize(
    "saved",
    [
        None,
        {"source": "From-1"},
        changed("sourceHandle", output_types="Message"),
        changed("sourceHandle", dataType=None),
        changed("targetHandle", fieldName=3),
        changed("targetHandle", inputTypes=[None]),
    ],
)
def test_an_edge_that_cannot_be_read_is_malformed(saved):
    assert codes(structure(PAIR, [saved])) == ["malformed-edge"]
