"""The part of a rejected flow whose components can still be constructed, so that one round shows all faults."""

from collections.abc import Mapping
from dataclasses import replace

from flow_assembler.model.codes import POLICY_CODES
from flow_assembler.model.diagnostics import Report
from flow_assembler.model.graph import Graph
from flow_assembler.pipeline.edges import Edges
from flow_assembler.pipeline.groups import FlatFlow
from flow_assembler.pipeline.maps import map_graph
from flow_assembler.pipeline.params import Binding
from flow_assembler.pipeline.vertices import VertexDraft


def sound_part(
    flat: FlatFlow, vertices: Mapping[str, VertexDraft], edges: Edges, bindings: Mapping[str, Binding], report: Report
) -> Graph | None:
    """Without the faulty edges and values. None if the policy refuses the flow: then none of its code may run."""
    errors = [found for found in report if found.severity == "error"]
    kept = {
        vertex_id: vertex for vertex_id, vertex in vertices.items() if vertex.source and vertex_id not in flat.broken
    }
    if not kept or any(found.code in POLICY_CODES for found in errors):
        return None
    faulty = {(found.vertex_id, found.field) for found in errors}
    sound = {}
    for vertex_id in kept:
        binding = bindings[vertex_id]
        params = {
            name: param
            for name, param in binding.params.items()
            if (vertex_id, name) not in faulty and all(source in kept for source in param.get("sources", ()))
        }
        unconverted = [name for name in binding.unconverted if name in params]
        sound[vertex_id] = replace(binding, params=params, unconverted=unconverted)
    typed = [each for each in edges.typed if each.edge.source["id"] in kept and each.edge.target["id"] in kept]
    return map_graph(kept, typed, sound, FlatFlow(), {})
