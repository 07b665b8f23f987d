"""Step 6: works out the maps, cycles and layers, and puts the graph together."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter

from flow_assembler.model.graph import Graph, Json
from flow_assembler.pipeline.edges import Link
from flow_assembler.pipeline.params import Binding
from flow_assembler.pipeline.runtime_node import runtime_node
from flow_assembler.pipeline.vertices import Draft

Adjacency = dict[str, list[str]]


def map_graph(
    vertices: Mapping[str, Draft], links: list[Link], bindings: Mapping[str, Binding], members: Adjacency
) -> Graph:
    predecessors: Adjacency = {vertex_id: [] for vertex_id in vertices}
    successors: Adjacency = {vertex_id: [] for vertex_id in vertices}
    for wire, _ in links:
        predecessors[wire.target["id"]].append(wire.source["id"])
        successors[wire.source["id"]].append(wire.target["id"])
    layers, on_cycle = _arrange(predecessors)
    has_signals = any(vertex.node.base_name in ("Listen", "Notify") for vertex in vertices.values())

    # One validation of plain data is several times faster than a constructor call for each part.
    return Graph.model_validate(
        {
            "vertices": [
                _vertex(vertex, bindings[vertex_id], cacheable=not has_signals and vertex_id not in on_cycle)
                for vertex_id, vertex in vertices.items()
            ],
            "edges": [_edge(link, on_cycle) for link in links],
            "predecessor_map": predecessors,
            "successor_map": successors,
            "in_degree_map": {vertex_id: len(sources) for vertex_id, sources in predecessors.items()},
            "parent_child_map": members,
            "cycle_vertices": sorted(on_cycle),
            "terminal_vertices": [vertex_id for vertex_id, targets in successors.items() if not targets],
            "layers": layers,
            "input_vertices": [vertex_id for vertex_id, vertex in vertices.items() if vertex.is_input],
            "output_vertices": [vertex_id for vertex_id, vertex in vertices.items() if vertex.is_output],
            "state_vertices": [vertex_id for vertex_id, vertex in vertices.items() if vertex.kind == "state"],
            "session_id_vertices": [
                vertex_id for vertex_id, vertex in vertices.items() if "session_id" in vertex.node.fields
            ],
            "sources": dict(vertex.source for vertex in vertices.values() if vertex.source),
        }
    )


def _arrange(predecessors: Adjacency) -> tuple[list[list[str]], set[str]]:
    """The layers, and the vertices that lie on a cycle."""
    try:
        return _layers(predecessors, {}), set()
    except CycleError:
        leaders = _cycle_leaders(predecessors)
        return _layers(predecessors, leaders), set(leaders)


def _cycle_leaders(predecessors: Adjacency) -> dict[str, str]:
    """For each vertex on a cycle, the one that stands for its whole cycle."""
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


def _vertex(vertex: Draft, binding: Binding, *, cacheable: bool) -> Json:
    node = vertex.node
    return {
        "id": node.id,
        "type": vertex.type,
        "kind": vertex.kind,
        "display_name": node.display_name,
        "parent_id": node.parent_id,
        "top_level_id": node.top_level_id,
        "frozen": node.frozen,
        "params": binding.params,
        "load_from_db_fields": binding.load_from_db_fields,
        "source_sha256": vertex.source.sha256 if vertex.source else None,
        "cacheable": cacheable,
        "unconverted": binding.unconverted,
        "node": runtime_node(vertex),
    }


def _edge(link: Link, on_cycle: set[str]) -> Json:
    wire = link.wire
    return {
        "source": wire.source["id"],
        "output": wire.source.get("name"),
        "target": wire.target["id"],
        "param": wire.param,
        "matched_type": link.matched_type,
        "is_cycle": wire.source["id"] in on_cycle or wire.target["id"] in on_cycle,
        "handles": {"sourceHandle": wire.source, "targetHandle": wire.target},
    }
