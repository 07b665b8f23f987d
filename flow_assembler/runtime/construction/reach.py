"""Notices a constructor that looks beyond its own node and edges. What it shows then holds for that one flow alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

# The same in every graph that is only constructed.
_CONSTANT = frozenset(
    {"admit", "in_scope", "class_for", "component_user", "flow_id", "flow_name", "user_id", "session_id"}
)


@dataclass
class Reach:
    looked_around: bool = False


@contextmanager
def watching_reach(vertex: Any) -> Iterator[Reach]:
    """A constructor has two ways out: its vertex's graph, and the vertices that its linked parameters hold."""
    graph, reach = vertex.graph, Reach()
    sources = {edge.source_id for edge in vertex.edges} - {vertex.id}
    neighbours: list[tuple[Any, Any]] = [(each, type(each)) for each in map(graph.get_vertex, sources)]
    vertex.graph = _WatchedGraph(graph, vertex.id, reach)
    for neighbour, kind in neighbours:
        neighbour._reach, neighbour.__class__ = reach, _watched(kind)
    try:
        yield reach
    finally:
        vertex.graph = graph
        for neighbour, kind in neighbours:
            neighbour.__class__ = kind


class _WatchedGraph:
    def __init__(self, graph: Any, vertex_id: str, reach: Reach) -> None:
        self._graph, self._vertex_id, self._reach = graph, vertex_id, reach

    def get_vertex_edges(self, vertex_id: str, **options: Any) -> Any:
        self._reach.looked_around |= vertex_id != self._vertex_id
        return self._graph.get_vertex_edges(vertex_id, **options)

    def __getattr__(self, name: str) -> Any:
        self._reach.looked_around |= name not in _CONSTANT
        return getattr(self._graph, name)


@cache
def _watched(kind: type) -> type:
    def look(neighbour: Any, name: str) -> Any:
        if name not in ("id", "__class__"):
            object.__getattribute__(neighbour, "_reach").looked_around = True
        return object.__getattribute__(neighbour, name)

    return type(kind.__name__, (kind,), {"__getattribute__": look})
