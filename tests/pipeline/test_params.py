import pytest

from tests.support.builder import codes, edge, field, loop_back, node, output
from tests.support.shortcuts import structure


def bound(saved):
    return structure([node("Only-1", fields={"x": saved})])


def linked(fields, *params):
    edges = [edge("From-1", "To-1", param) for param in params]
    return structure([node("From-1"), node("To-1", fields=fields)], edges)


def test_a_link_overrides_the_panel():
    param = (
        structure([node("From-1"), node("To-1", "typed")], [edge("From-1", "To-1")]).graph.vertices[1].params["text"]
    )
    assert param.model_dump() == {"kind": "link", "sources": ["From-1"], "key": None}


def test_a_list_field_collects_its_sources_in_the_order_of_the_edges():
    order = ["Word-3", "Word-1", "Word-5", "Word-2", "Word-4"]
    outcome = structure([*map(node, sorted(order)), node("To-1")], [edge(each, "To-1", "parts") for each in order])
    assert outcome.graph.vertex("To-1").params["parts"].sources == order


def test_of_several_edges_into_one_value_the_last_wins():
    outcome = structure([node("a"), node("b"), node("To-1")], [edge("b", "To-1"), edge("a", "To-1")])
    assert codes(outcome, "warning") == ["input-overfilled"]
    assert outcome.graph.vertex("To-1").params["text"].sources == ["a"]
    assert outcome.graph.in_degree_map["To-1"] == 2


@pytest.mark.parametrize(("value", "key"), [({"k": ""}, "k"), ({"k": "", "l": ""}, None), ({}, None)])
def test_a_dict_with_one_key_keeps_it_around_the_link(value, key):
    graph = linked({"x": field(value, "dict", input_types=["Message"])}, "x").graph
    assert graph.vertex("To-1").params["x"].key == key


def test_a_loop_back_binds_under_the_outputs_name():
    nodes = [node("Body-1"), node("Loop-1", outputs=[output("item")])]
    graph = structure(nodes, [loop_back("Body-1", "Loop-1", "item")]).graph
    assert graph.vertex("Loop-1").params["item"].sources == ["Body-1"]


def test_an_outgoing_edge_binds_nothing_on_its_source():
    nodes = [node("From-1", outputs=[output("notes")]), node("To-1", fields={"notes": field(input_types=["Message"])})]
    graph = structure(nodes, [edge("From-1", "To-1", "notes", out="notes")]).graph
    assert "notes" not in graph.vertex("From-1").params


@pytest.mark.parametrize("skipped", [field("v", "other"), field("v", show=False), field("v", "nonsense", show=False)])
def test_hidden_fields_and_type_other_are_skipped(skipped):
    assert "x" not in bound(skipped).graph.vertices[0].params


def test_override_skip_binds_a_hidden_field():
    assert bound(field("v", show=False, override_skip=True)).graph.vertices[0].params["x"].value == "v"


def test_override_skip_on_a_field_that_takes_only_links_is_named_as_the_fault():
    (found,) = bound(field("v", "other", override_skip=True)).diagnostics
    assert found.code == "invalid-field-type"
    assert "override_skip" in found.hint


def test_hidden_code_still_counts():
    graph = structure([node("Only-1", fields={"code": field("a = 1", "code", show=False)})]).graph
    assert list(graph.sources.values()) == ["a = 1"]


@pytest.mark.parametrize(
    ("field_type", "saved", "expected"),
    [
        ("int", "12", 12),
        ("int", 2.9, 2),
        ("int", "many", "many"),
        ("float", "0.5", 0.5),
        ("float", 2, 2.0),
        ("slider", "1", 1.0),
        ("bool", False, False),
        ("bool", "false", True),
        ("str", "a\\nb", "a\nb"),
        ("str", ["a\\nb", {"text": "message"}, {"data": {"text": "data"}}, 3], ["a\nb", "message", "data", "3"]),
        ("prompt", "a\\nb", "a\\nb"),
        ("dict", [{"key": "a", "value": 1}, {"key": "b", "value": 2}], {"a": 1, "b": 2}),
        ("NestedDict", [{"a": 1}, {"b": 2}], {"a": 1, "b": 2}),
        ("table", [{"z": 1, "a": 2}], [{"z": 1, "a": 2}]),
        ("table", None, []),
        ("code", "[1, {'a': None}]", [1, {"a": None}]),
        ("code", "print(1)", "print(1)"),
    ],
)
def test_values_are_converted_to_their_fields_type(field_type, saved, expected):
    vertex = bound(field(saved, field_type)).graph.vertices[0]
    assert repr(vertex.params["x"].value) == repr(expected)
    assert vertex.unconverted == []


@pytest.mark.parametrize(
    ("field_type", "saved"),
    [
        ("float", "nan"),
        ("float", "inf"),
        ("int", "1" + "0" * 30),
        ("code", "{1, 2}"),
        ("code", "{1: 'a'}"),
        ("code", "(1, 2)"),
        ("tools", [{"name": "t"}]),
    ],
)
def test_the_graph_keeps_the_saved_form_of_what_json_cannot_hold(field_type, saved):
    vertex = bound(field(saved, field_type)).graph.vertices[0]
    assert (vertex.params["x"].value, vertex.unconverted) == (saved, ["x"])


@pytest.mark.parametrize(
    ("field_type", "saved"), [("int", [1]), ("float", {}), ("table", "rows"), ("tools", [1]), ("dict", ["a"])]
)
def test_a_value_that_cannot_be_converted_is_an_error(field_type, saved):
    (found,) = bound(field(saved, field_type)).diagnostics
    assert (found.code, found.vertex_id, found.field) == ("invalid-field-value", "Only-1", "x")


def test_an_unknown_field_type_is_answered_with_the_nearest():
    (found,) = bound(field("v", "flaot")).diagnostics
    assert (found.code, found.field) == ("invalid-field-type", "x")
    assert "'float'" in found.hint


def test_a_node_from_before_code_may_name_a_class_as_a_fields_type():
    old = node("Old-1", fields={"_type": "chain", "llm": field(None, "BaseLanguageModel")}, base_classes=["Chain"])
    del old["data"]["node"]["template"]["code"]
    assert codes(structure([old])) == []


def test_an_optional_field_without_a_value_takes_a_truthy_default_or_is_left_out():
    assert bound(field(None, "int", default=5)).graph.vertices[0].params["x"].value == 5
    assert "x" not in bound(field(None, "int", default=0)).graph.vertices[0].params


@pytest.mark.parametrize("path", ["flow-1/a.txt", "flow-1/notes.v2.txt", "/data/a.txt", "a.txt"])
def test_a_file_keeps_its_logical_path(path):
    nodes = [node("Only-1", fields={"x": field("", "file", file_path=path)})]
    outcome = structure(nodes, storage_root="/uploads", restrict_local_file_access=False)
    assert codes(outcome) == []
    assert outcome.graph.vertices[0].params["x"].model_dump() == {"kind": "file", "path": path}


@pytest.mark.parametrize("path", ["../a", "f/../a", "f\\..\\a", "f/..\\a", "f/..", "..", ["f/a", "f/../b"]])
def test_a_path_that_climbs_is_unsafe(path):
    assert codes(bound(field("", "file", file_path=path, list=isinstance(path, list)))) == ["unsafe-file-path"]


@pytest.mark.parametrize("path", ["f/g/a.txt", "f/a..txt", "f\\a.txt"])
def test_a_path_that_lfx_would_refuse_at_run_time_warns(path):
    assert codes(bound(field("", "file", file_path=path)), "warning") == ["unusual-file-path"]


def test_a_variable_is_listed_and_not_looked_up(monkeypatch):
    monkeypatch.setenv("MY_KEY", "its value")
    vertex = bound(field("MY_KEY", load_from_db=True)).graph.vertices[0]
    assert (vertex.load_from_db_fields, vertex.params["x"].value) == (["x"], "MY_KEY")


def test_a_tables_variable_columns_are_listed():
    schema = [{"name": "plain"}, {"name": "token", "load_from_db": True}]
    vertex = bound(field([{"plain": 1, "token": "T"}], "table", table_schema=schema)).graph.vertices[0]
    assert vertex.load_from_db_fields == ["table:x"]
    assert vertex.params["x_load_from_db_columns"].value == ["token"]


@pytest.mark.parametrize(
    ("links", "connection_mode", "listed"),
    [
        ((), False, ["key", "region"]),
        (("region",), False, ["key"]),
        (("model",), False, ["region"]),
        ((), True, ["region"]),
    ],
)
def test_a_variable_that_a_link_or_the_model_supplies_is_not_listed(links, connection_mode, listed):
    fields = {
        "key": field("KEY", load_from_db=True, password=True),
        "region": field("REGION", load_from_db=True, input_types=["Message"]),
        "model": field("", "model", input_types=["Message"], _connection_mode=connection_mode),
    }
    assert linked(fields, *links).graph.vertex("To-1").load_from_db_fields == listed


@pytest.mark.parametrize("empty", [field(""), field(None), field([], list=True), field("", "other"), field("", "file")])
def test_a_required_field_with_no_value_and_no_link_warns(empty):
    outcome = bound(empty | {"required": True})
    assert (outcome.status, codes(outcome)) == ("assembled", ["required-input-missing"])


@pytest.mark.parametrize(
    "filled", [field(0, "int"), field(False, "bool"), field("", show=False), field("", "file", file_path="f/a")]
)
def test_zero_false_a_file_and_a_hidden_field_are_not_missing(filled):
    assert codes(bound(filled | {"required": True})) == []


def test_a_required_field_with_a_link_is_not_missing():
    assert codes(linked({"x": field(required=True, input_types=["Message"])}, "x")) == []
