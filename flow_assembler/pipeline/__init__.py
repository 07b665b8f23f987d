"""From a canonical flow to a graph, in six steps. Pure: no Redis, Celery, lfx or file access.

Five steps need the whole flow. The sixth is done for each vertex alone, so it can be reused and shared.
"""

from collections.abc import Mapping
from typing import NamedTuple

from flow_assembler.flows.canonical import CanonicalFlow
from flow_assembler.model.diagnostics import Report
from flow_assembler.model.graph import Component, Graph, Json
from flow_assembler.model.records import Part
from flow_assembler.model.release import Release
from flow_assembler.model.timings import Stopwatch
from flow_assembler.pipeline.edges import Edges, connect
from flow_assembler.pipeline.groups import expand_groups
from flow_assembler.pipeline.maps import map_graph
from flow_assembler.pipeline.params import Binding, bind_params
from flow_assembler.pipeline.policy import Policy, apply_policy
from flow_assembler.pipeline.stored import stored_vertex
from flow_assembler.pipeline.units import Context, Unit, Units, contexts_of, read_part
from flow_assembler.pipeline.vertices import VertexDraft, classify


class Structure(NamedTuple):
    """What the steps made of all that they could read, whatever the report holds."""

    report: Report
    vertices: dict[str, VertexDraft]
    edges: Edges
    maps: Json
    contexts: dict[str, Context]
    units: Units


def build_structure(flow: CanonicalFlow, policy: Policy, release: Release, watch: Stopwatch) -> Structure:
    report = Report()

    flat = expand_groups(flow.outline(), report)
    watch.lap("groups")
    # After the groups, since a group's proxy can replace a member's code.
    programs = apply_policy(flat, policy, release, report)
    watch.lap("policy")
    vertices = classify(flat.nodes, programs)
    watch.lap("vertices")
    edges = connect(flat, vertices, report)
    watch.lap("edges")
    maps = map_graph(vertices, edges.typed, flat)
    watch.lap("maps")

    contexts = contexts_of(vertices, edges, maps, flat.broken, report)
    return Structure(report, vertices, edges, maps, contexts, Units(flow, vertices, contexts, maps["edges"], report))


def bind_part(part: Part, policy: Policy, release: Release) -> tuple[list[tuple[Unit, Binding, Json]], list[Json]]:
    """Each unit with its binding and its vertex, and the part's edges."""
    units, edges = read_part(part)
    protected, bindings = policy.catalog.protected_fields, ((unit, bind_params(unit, release)) for unit in units)
    return [(unit, binding, stored_vertex(unit, binding, protected)) for unit, binding in bindings], edges


def graph_of(
    flow: CanonicalFlow, policy: Policy, release: Release, components: Mapping[str, Component | None]
) -> Graph:
    """For a flow that is known to be sound, with what its constructors showed."""
    structure = build_structure(flow, policy, release, Stopwatch())
    bound, _ = bind_part(structure.units.whole(()), policy, release)
    vertices = [vertex | {"component": components.get(vertex["id"])} for *_, vertex in bound]
    return Graph.model_validate(structure.maps | {"vertices": vertices})
