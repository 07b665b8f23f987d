import datetime

import pytest

from flow_assembler.model.errors import ArgumentError
from flow_assembler.model.graph import Graph
from tests.support.builder import edge, field, node
from tests.support.installed import shipped_node
from tests.support.shortcuts import structure


@pytest.fixture
def graph():
    fields = {"size": field(1, "int"), "doc": field("", "file", file_path="f/a.txt"), "ratio": field("nan", "float")}
    edges = [edge("From-1", "To-1"), edge("From-1", "To-1", "parts")]
    return structure([node("From-1", "saved"), node("To-1", fields=fields)], edges).graph


def test_an_override_gives_a_new_graph_and_leaves_the_old_one(graph):
    before = graph.to_json()
    new, dropped = graph.with_params("From-1", {"text": "given"})
    assert (new.vertex("From-1").params["text"].value, dropped) == ("given", [])
    assert new.vertex("To-1") == graph.vertex("To-1")
    assert graph.to_json() == before


@pytest.mark.parametrize("linked", ["text", "parts"])
@pytest.mark.parametrize("overwrite", [False, True])
def test_an_update_that_touches_a_link_is_dropped_whole(graph, linked, overwrite):
    assert graph.with_params("To-1", {"size": 2, linked: "x"}, overwrite=overwrite) == (graph, ["size", linked])


def test_unknown_names_are_dropped_unless_overwrite_is_set(graph):
    new, dropped = graph.with_params("To-1", {"size": 2, "extra": 3})
    assert (new.vertex("To-1").params["size"].value, dropped) == (2, ["extra"])
    assert "extra" not in new.vertex("To-1").params
    new, dropped = graph.with_params("To-1", {"extra": 3}, overwrite=True)
    assert (new.vertex("To-1").params["extra"].value, dropped) == (3, [])


def test_code_is_never_overridden(graph):
    assert graph.with_params("To-1", {"code": "a = 1"}, overwrite=True) == (graph, ["code"])


def test_overrides_add_up_and_survive_json(graph):
    new = graph.with_params("To-1", {"size": 2}).graph.with_params("To-1", {"doc": "f/b.txt", "ratio": 0.5}).graph
    vertex = Graph.from_json(new.to_json()).vertex("To-1")
    assert (vertex.overridden, vertex.unconverted) == (["doc", "ratio", "size"], [])
    assert (vertex.params["size"].value, vertex.params["doc"].path) == (2, "f/b.txt")


def test_the_callers_value_is_copied(graph):
    words = ["a"]
    new = graph.with_params("From-1", {"parts": words}).graph
    words.append("b")
    assert new.vertex("From-1").params["parts"].value == ["a"]


@pytest.mark.parametrize("value", [float("nan"), {1}, datetime.date(2020, 1, 1), 2**70, {1: 2}])
def test_a_value_that_json_would_change_is_refused(graph, value):
    with pytest.raises(ArgumentError, match="size"):
        graph.with_params("To-1", {"size": value})


def test_an_unknown_vertex_is_refused(graph):
    with pytest.raises(ArgumentError, match="Nowhere-1"):
        graph.with_params("Nowhere-1", {})


def overriding(name, saved, value):
    new, dropped = structure([node("Only-1", fields={name: saved})]).graph.with_params("Only-1", {name: value})
    assert dropped == []
    return new.vertex("Only-1")


def test_an_override_unbinds_its_field_from_the_variable():
    vertex = overriding("key", field("MY_KEY", load_from_db=True), "literal")
    assert (vertex.load_from_db_fields, vertex.fields["key"]["load_from_db"]) == ([], False)


@pytest.mark.parametrize(
    ("type", "name"),
    [
        ("PythonREPLComponent", "python_code"),
        ("PythonREPLComponent", "global_imports"),
        ("SQLComponent", "query"),
        ("SQLComponent", "database_url"),
        ("PythonFunction", "function_code"),
    ],
)
def test_a_field_that_lfx_protects_is_dropped(type, name):
    graph = structure([shipped_node("Only-1", type)]).graph
    assert graph.with_params("Only-1", {name: "x"}, overwrite=True) == (graph, [name])


def test_any_field_that_holds_code_is_dropped_but_not_a_protected_name_on_another_component():
    graph = structure([node("Only-1", fields={"formula": field("1", "code"), "query": field("q")})]).graph
    assert graph.with_params("Only-1", {"formula": "2", "query": "r"}).dropped == ["formula"]


@pytest.mark.parametrize(
    ("saved", "given", "expected"),
    [
        (field("old"), {"value": "new"}, "new"),
        (field("old"), {"value": "new", "load_from_db": False}, "new"),
        (field("old"), {"text": "new", "sender": "User"}, {"text": "new", "sender": "User"}),
        (field("old"), "C:\\new", "C:\\new"),
        (field([], list=True), "one", ["one"]),
        (field("a", list=True), "b", "b"),
        (field(1, "int"), {"value": 2}, 2),
        (field({}, "dict"), [{"key": "a", "value": 1}, {"key": "b", "value": 2}], {"a": 1, "b": 2}),
        (field({}, "NestedDict"), [{"a": 1}, {"b": 2}], {"a": 1, "b": 2}),
        (field({}, "dict"), {"value": 1}, {"value": 1}),
        (field([], "table"), {"value": [{"a": 1}]}, [{"a": 1}]),
        (field([], "table"), {"key": "a", "value": "b"}, [{"key": "a", "value": "b"}]),
        (field("", "file", file_path="f/a.txt"), {"file_path": "f/b.txt"}, "f/b.txt"),
        (field("", "file", file_path=["f/a.txt"], list=True), {"value": ["f/b.txt"]}, ["f/b.txt"]),
    ],
)
def test_a_value_is_converted_to_the_form_that_its_field_takes(saved, given, expected):
    param = overriding("x", saved, given).params["x"]
    assert (param.path if param.kind == "file" else param.value) == expected


@pytest.mark.parametrize(
    ("name", "saved", "given"),
    [
        ("x", field("old"), {"content": "hunter2"}),
        ("x", field("old"), {"value": "hunter2", "load_from_db": True}),
        ("x", field("old", "prompt"), {"text": "hunter2"}),
        ("x", field({}, "dict"), ["hunter2"]),
        ("x", field({}, "dict"), [{"key": 1, "value": "hunter2"}]),
        ("x", field([], "table"), "hunter2"),
        ("x", field("", "file", file_path="f/a.txt"), {"name": "hunter2"}),
        ("model_kwargs", field({}, "dict"), "{hunter2"),
    ],
)
def test_a_value_that_would_be_lost_is_refused_and_not_quoted(name, saved, given):
    with pytest.raises(ArgumentError, match=f"'{name}' would not reach") as raised:
        overriding(name, saved, given)
    assert "hunter2" not in str(raised.value)
