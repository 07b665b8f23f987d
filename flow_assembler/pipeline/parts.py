"""Cuts a large graph into parts, each a small graph whose vertices can be constructed without the others."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from flow_assembler.model.base import to_json
from flow_assembler.model.graph import Graph, Json, Vertex

# These describe the whole flow, and constructing reads none of them.
_MAPS = ("predecessor_map", "successor_map", "in_degree_map", "parent_child_map")
_LISTS = (
    "groups",
    "layers",
    *(f"{kind}_vertices" for kind in ("cycle", "terminal", "input", "output", "state", "session_id")),
)
_WITHOUT_MAPS: Json = {name: {} for name in _MAPS} | {name: [] for name in _LISTS}


def digests_of(graph: Graph) -> dict[str, str]:
    """For each vertex with code, of all that its constructor is given: the vertex and its own edges."""
    edges = defaultdict(list)
    for edge in graph.edges:
        for end in (edge.source, edge.target):
            edges[end].append([edge.source, edge.target, edge.handles])
    return {
        vertex.id: hashlib.sha256(to_json([vertex, edges[vertex.id]])).hexdigest()[:32]
        for vertex in graph.vertices
        if vertex.source_sha256
    }


def cut(graph: Graph, vertex_ids: Sequence[str], size: int) -> list[Graph]:
    """A part holds so many of these vertices, in order, with their own edges and a stand-in at each edge's far end.

    Stand-ins have no code, so the vertices with code are those to construct.
    """
    vertices = {vertex.id: vertex for vertex in graph.vertices}
    stand_in = cache(lambda vertex_id: _stand_in(vertices[vertex_id]))
    groups = [vertex_ids[start : start + size] for start in range(0, len(vertex_ids), size)]
    number_of = {vertex_id: number for number, group in enumerate(groups) for vertex_id in group}
    edges = defaultdict(list)
    for edge in graph.edges:
        for number in {number_of.get(edge.source), number_of.get(edge.target)}:
            edges[number].append(edge)

    parts = []
    for number, group in enumerate(groups):
        own = [vertices[vertex_id] for vertex_id in group]
        ends = dict.fromkeys(end for edge in edges[number] for end in (edge.source, edge.target))
        content = {
            "vertices": own + [stand_in(end) for end in ends if number_of.get(end) != number],
            "edges": edges[number],
            "sources": {sha256: graph.sources[sha256] for vertex in own if (sha256 := vertex.source_sha256)},
        }
        parts.append(graph.model_copy(update=_WITHOUT_MAPS | content))
    return parts


def _stand_in(vertex: Vertex) -> Vertex:
    """Without its fields: a vertex that many others are linked to would carry its values into every part."""
    component = vertex.node["node"]
    node = vertex.node | {"node": component | {"template": {"_type": component["template"]["_type"]}}}
    blank: Json = {"params": {}, "unconverted": [], "load_from_db_fields": [], "source_sha256": None}
    return vertex.model_copy(update=blank | {"node": node})
