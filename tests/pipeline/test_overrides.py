import datetime

import pytest

from flow_assembler.model.errors import ArgumentError
from flow_assembler.model.graph import Graph
from tests.support.builder import edge, field, node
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
