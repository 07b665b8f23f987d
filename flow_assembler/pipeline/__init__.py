"""From a canonical flow to a graph, in six steps. Pure: no Redis, Celery, lfx or file access."""

from typing import NamedTuple

import orjson

from flow_assembler.flows.canonical import CanonicalFlow
from flow_assembler.model.diagnostics import Report, has_errors
from flow_assembler.model.graph import Graph
from flow_assembler.model.release import Release
from flow_assembler.model.timings import Stopwatch
from flow_assembler.pipeline.edges import Edges, connect
from flow_assembler.pipeline.groups import expand_groups
from flow_assembler.pipeline.maps import map_graph
from flow_assembler.pipeline.params import Binding, bind_params
from flow_assembler.pipeline.policy import Policy, apply_policy
from flow_assembler.pipeline.sound_part import sound_part
from flow_assembler.pipeline.vertices import VertexDraft, classify


class Structure(NamedTuple):
    # With no component constructed yet. None if the report holds an error.
    graph: Graph | None
    # What may be constructed: the graph, or else the part of the flow that its errors leave whole.
    trial: Graph | None
    report: Report
    # What the steps made of the parts that they could read, whether or not there is a graph.
    vertices: dict[str, VertexDraft]
    edges: Edges
    bindings: dict[str, Binding]


def build_structure(flow: CanonicalFlow, policy: Policy, release: Release, watch: Stopwatch) -> Structure:
    report = Report()

    # Parsed from the hashed bytes, whose keys are sorted: the saved order of keys must not reach the graph.
    flat = expand_groups(orjson.loads(flow.data), report)
    watch.lap("groups")
    # After the groups, since a group's proxy can replace a member's code.
    programs = apply_policy(flat, policy, release, report)
    watch.lap("policy")
    vertices = classify(flat.nodes, programs)
    watch.lap("vertices")
    edges = connect(flat, vertices, report)
    watch.lap("edges")
    bindings = bind_params(vertices, edges, release, report)
    watch.lap("params")
    if has_errors(report):
        graph, trial = None, sound_part(flat, vertices, edges, bindings, report)
    else:
        graph = trial = map_graph(vertices, edges.typed, bindings, flat, policy.catalog.protected_fields)
    watch.lap("maps")

    return Structure(graph, trial, report, vertices, edges, bindings)
