"""Step 5: works out the maps, cycles and layers."""

from collections.abc import Mapping
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from flow_assembler.model.graph import Json
from flow_assembler.pipeline.edges import TypedEdge
from flow_assembler.pipeline.groups import FlatFlow
from flow_assembler.pipeline.proxies import Group
from flow_assembler.pipeline.vertices import VertexDraft

Adjacency = dict[str, list[str]]

# What lfx reads of a group's field when it applies a tweak. The value is left out: the member has it.
_GROUP_FIELD_KEYS = ("type", "proxy", "api_editable", "load_from_db")


def map_graph(vertices: Mapping[str, VertexDraft], edges: list[TypedEdge], flat: FlatFlow) -> Json:
    """All of a `Graph` but its vertices, in the form of its JSON."""
    predecessors: Adjacency = {vertex_id: [] for vertex_id in vertices}
    successors: Adjacency = {vertex_id: [] for vertex_id in vertices}
    for edge, _ in edges:
        predecessors[edge.target["id"]].append(edge.source["id"])
        successors[edge.source["id"]].append(edge.target["id"])
    layers, on_cycle = _arrange(predecessors)
    return {
        "edges": [_edge(typed, on_cycle) for typed in edges],
        "predecessor_map": predecessors,
        "successor_map": successors,
        "in_degree_map": {vertex_id: len(sources) for vertex_id, sources in predecessors.items()},
        "parent_child_map": {group_id: list(group.members) for group_id, group in flat.groups.items()},
        "groups": [_group(group) for group in flat.groups.values()],
        "cycle_vertices": sorted(on_cycle),
        "terminal_vertices": [vertex_id for vertex_id, targets in successors.items() if not targets],
        "layers": layers,
        "input_vertices": [vertex_id for vertex_id, vertex in vertices.items() if vertex.is_input],
        "output_vertices": [vertex_id for vertex_id, vertex in vertices.items() if vertex.is_output],
        "state_vertices": [vertex_id for vertex_id, vertex in vertices.items() if vertex.kind == "state"],
        "session_id_vertices": [key for key, vertex in vertices.items() if "session_id" in vertex.node.fields],
        "sources": dict(vertex.source for vertex in vertices.values() if vertex.source),
    }


def _arrange(predecessors: Adjacency) -> tuple[list[list[str]], set[str]]:
    """The layers, and the vertices that lie on a cycle."""
    try:
        return _layers(predecessors, {}), set()
    except CycleError:
        leaders = cycle_leaders(predecessors)
        return _layers(predecessors, leaders), set(leaders)


def cycle_leaders(predecessors: Adjacency) -> dict[str, str]:
    """For each vertex on a cycle, the one that stands for its whole cycle."""
    with suppress(CycleError):
        TopologicalSorter(predecessors).prepare()
        return {}
    import networkx  # Slow to import, and most flows have no cycle.

    leaders: dict[str, str] = {}
    graph = networkx.DiGraph((source, target) for target, sources in predecessors.items() for source in sources)
    for component in networkx.strongly_connected_components(graph):
        leader = min(component)
        if len(component) > 1 or leader in predecessors[leader]:
            leaders |= dict.fromkeys(component, leader)
    return leaders


def _layers(predecessors: Adjacency, leaders: Mapping[str, str]) -> list[list[str]]:
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for vertex_id, sources in predecessors.items():
        own = leaders.get(vertex_id)
        sorter.add(own or vertex_id, *(unit for source in sources if (unit := leaders.get(source, source)) != own))
    sorter.prepare()
    depths: dict[str, int] = {}
    layers: list[list[str]] = []
    while ready := sorter.get_ready():
        depths |= dict.fromkeys(ready, len(layers))
        layers.append([])
        sorter.done(*ready)
    for vertex_id in predecessors:
        layers[depths[leaders.get(vertex_id, vertex_id)]].append(vertex_id)
    return layers


def _group(group: Group) -> Json:
    node = group.node
    return {
        "id": node.id,
        "display_name": node.display_name,
        "position": group.position,
        "fields": {
            name: {key: saved[key] for key in _GROUP_FIELD_KEYS if key in saved} for name, saved in node.fields.items()
        },
    }


def _edge(typed: TypedEdge, on_cycle: set[str]) -> Json:
    edge = typed.edge
    return {
        "source": edge.source["id"],
        "output": edge.source.get("name"),
        "target": edge.target["id"],
        "param": edge.param,
        "matched_type": typed.matched_type,
        "is_cycle": edge.source["id"] in on_cycle or edge.target["id"] in on_cycle,
        "handles": {"sourceHandle": edge.source, "targetHandle": edge.target},
    }
