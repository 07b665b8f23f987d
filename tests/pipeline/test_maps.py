import pytest

from tests.support.builder import edge, node
from tests.support.shortcuts import structure


def graph_of(names, arrows):
    """`arrows` such as "ab bc" lead from one letter's vertex to the other's."""
    return structure([node(name) for name in names], [edge(*pair, "parts") for pair in arrows.split()]).graph


def test_every_vertex_has_an_entry_in_every_map():
    graph = graph_of("abcde", "ab ac bd cd")
    assert graph.predecessor_map == {"a": [], "b": ["a"], "c": ["a"], "d": ["b", "c"], "e": []}
    assert graph.successor_map == {"a": ["b", "c"], "b": ["d"], "c": ["d"], "d": [], "e": []}
    assert graph.in_degree_map == {"a": 0, "b": 1, "c": 1, "d": 2, "e": 0}
    assert graph.terminal_vertices == ["d", "e"]
    assert graph.parent_child_map == {}


def test_a_vertex_lies_one_layer_after_its_last_predecessor():
    assert graph_of("dcbae", "ab bc cd ad").layers == [["a", "e"], ["b"], ["c"], ["d"]]


def test_each_cycle_lies_in_one_layer():
    graph = graph_of("abcdefg", "ab bc cb cd de ef fe fg")
    assert graph.layers == [["a"], ["b", "c"], ["d"], ["e", "f"], ["g"]]
    assert graph.cycle_vertices == ["b", "c", "e", "f"]


def test_a_self_loop_is_a_cycle_and_an_edge_that_touches_it_is_a_cycle_edge():
    graph = graph_of("abcd", "ab bb bc cd")
    assert graph.cycle_vertices == ["b"]
    assert [each.is_cycle for each in graph.edges] == [True, True, True, False]


def test_outputs_on_a_cycle_are_not_cacheable():
    assert [vertex.id for vertex in graph_of("abcd", "ab bc cb cd").vertices if vertex.cacheable] == ["a", "d"]


@pytest.mark.parametrize("signal", ["Listen-1", "Notify-1"])
def test_nothing_is_cacheable_in_a_flow_with_signals(signal):
    assert [vertex.cacheable for vertex in graph_of(["a", signal], "").vertices] == [False, False]
