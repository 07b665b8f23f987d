"""From a flow to its outcome: the pipeline, then the components, and then the inspections."""

from collections.abc import Callable, Mapping
from functools import cache, partial

from flow_assembler.catalog.components import load_policy
from flow_assembler.flows.canonical import CanonicalFlow, canonicalize
from flow_assembler.flows.reading import Flow
from flow_assembler.inspections import inspect
from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.inspections.usage import usage_of
from flow_assembler.model.construction import Construction, DiagnosticDraft
from flow_assembler.model.diagnostics import Report, label, shorten
from flow_assembler.model.errors import FlowError
from flow_assembler.model.graph import Graph
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.redaction import scrub, secrets_of
from flow_assembler.model.timings import Stopwatch
from flow_assembler.pipeline import build_structure
from flow_assembler.pipeline.nodes import Node
from flow_assembler.settings import Settings, load_settings

# Constructs the vertices that have code. After a construction with no verdict it may leave out the rest.
Instantiator = Callable[[Graph, Mapping[str, Node]], Mapping[str, Construction]]

_LONGEST_CAUSE = 600
_NO_CODE = DiagnosticDraft(
    code="missing-code",
    cause="holds no code, as in flows saved before Langflow 1.0",
    hint="Replace it with a current component in Langflow.",
    field="code",
)


def assemble(flow: Flow, *, instantiate: bool = True, settings: Settings | None = None) -> Outcome:
    """Runs the whole pipeline in this process. A bad flow is an outcome, not an exception.

    Instantiation executes the flow's Python here, with no limit on time or memory.
    """
    settings = settings or load_settings()
    return assemble_with(flow, settings, _in_this_process(settings) if instantiate else None)


def assemble_with(flow: Flow | CanonicalFlow, settings: Settings, instantiator: Instantiator | None) -> Outcome:
    try:
        canonical = flow if isinstance(flow, CanonicalFlow) else canonicalize(flow, settings)
    except FlowError as error:
        return Outcome.from_diagnostics([error.diagnostic])
    return assemble_canonical(canonical, settings, instantiator, Stopwatch()).named(canonical.name)


def assemble_canonical(
    flow: CanonicalFlow, settings: Settings, instantiator: Instantiator | None, watch: Stopwatch
) -> Outcome:
    structure = build_structure(flow, load_policy(settings), watch)
    graph, report = structure.graph, structure.report
    constructions: Mapping[str, Construction] = {}
    if graph and instantiator:
        constructions = instantiator(graph, structure.nodes)
        graph = _with_components(graph, constructions, report)
        watch.lap("instantiate")
    inspected = InspectedFlow(structure, constructions, settings)
    inspect(inspected)
    uses = usage_of(inspected)
    watch.lap("inspect")
    return Outcome.from_diagnostics(report, flow.hash, graph, uses)


def vertices_with_code(graph: Graph) -> list[str]:
    return [vertex.id for vertex in graph.vertices if vertex.source_sha256]


def _in_this_process(settings: Settings) -> Instantiator:
    def instantiate(graph: Graph, _nodes: Mapping[str, Node]) -> dict[str, Construction]:
        from flow_assembler.runtime.construction import TrialGraph, construct  # Imports lfx.

        vertex_ids = vertices_with_code(graph)
        trial = TrialGraph(settings.storage_root).load(graph.to_json())
        return dict(zip(vertex_ids, construct(trial, vertex_ids), strict=True))

    return instantiate


def _with_components(graph: Graph, constructions: Mapping[str, Construction], report: Report) -> Graph:
    secrets = secrets_of(graph) if any(construction.diagnostics for construction in constructions.values()) else set()
    hide = cache(partial(scrub, secrets=secrets))  # Vertices with one source tend to fail with one message.
    vertices = []
    nothing = Construction()
    for vertex in graph.vertices:
        construction = constructions.get(vertex.id, nothing)
        for draft in construction.diagnostics if vertex.source_sha256 else [_NO_CODE]:
            cause = shorten(hide(draft.cause), _LONGEST_CAUSE).rstrip(".")
            message = f"{label(vertex.display_name, vertex.id)} {cause}."
            hint = draft.hint and hide(draft.hint)
            report.add(draft.code, message, hint, vertex_id=vertex.id, field=draft.field, line=draft.line)
        vertices.append(vertex.model_copy(update={"component": construction.component}))
    return graph.model_copy(update={"vertices": vertices})
