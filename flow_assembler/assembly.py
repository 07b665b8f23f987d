"""From a flow to its outcome: the pipeline, then the components, and then the inspections."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

from flow_assembler.catalog.components import load_policy
from flow_assembler.flows.canonical import CanonicalFlow, canonicalize
from flow_assembler.flows.reading import Flow
from flow_assembler.inspections import inspect
from flow_assembler.inspections.dry_run import new_faults, summary, with_explained_marked
from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.inspections.outdated import is_outdated
from flow_assembler.inspections.references import references_of
from flow_assembler.inspections.usage import usage_of
from flow_assembler.model.construction import Construction, DiagnosticDraft
from flow_assembler.model.diagnostics import Report, has_errors, shorten
from flow_assembler.model.dry_run import DryRunLog
from flow_assembler.model.errors import FlowError
from flow_assembler.model.fixes import NodeMaker
from flow_assembler.model.graph import Component, Graph
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.redaction import scrub_draft, secrets_of
from flow_assembler.model.timings import Stopwatch
from flow_assembler.pipeline import build_structure
from flow_assembler.runtime.releases import installed_release
from flow_assembler.settings import Settings, load_settings

# Constructs the vertices that have code. After a construction with no verdict it may leave out the rest.
Instantiator = Callable[[Graph], Mapping[str, Construction]]

# None if no dry run can be made.
DryRunner = Callable[[Graph], DryRunLog | None]


class Children(NamedTuple):
    """The work that is done in other processes, since it runs components' code."""

    construct: Instantiator
    dry_run: DryRunner | None
    make_node: NodeMaker


_LONGEST_CAUSE = 600
_MENDED_BY_UPDATE = ("component-error", "missing-package", "dry-run-failed")
_UPDATE = "Its code is from another release of Langflow. Use Fix, or `flow-assembler fix`, to update it."
_NO_CODE = DiagnosticDraft(
    code="missing-code",
    cause="holds no code, as in flows saved before Langflow 1.0",
    hint="Replace it with a current component in Langflow.",
    field="code",
)
_MISSING_NAME = re.compile(r"raised NameError[^:]*: name '(\w+)' is not defined")
_BORROWING = DiagnosticDraft(
    code="not-constructed",
    cause="was not checked, since it loads only with a module that an earlier component has imported",
    hint="Import the module in its own code.",
    field="code",
)


def assemble(flow: Flow, *, instantiate: bool = True, settings: Settings | None = None) -> Outcome:
    """Runs the whole pipeline in this process. A bad flow is an outcome, not an exception.

    Instantiation executes the flow's Python here, with no limit on time or memory.
    """
    settings = settings or load_settings()
    return assemble_with(flow, settings, _in_this_process(settings) if instantiate else None)


def assemble_with(
    flow: Flow | CanonicalFlow,
    settings: Settings,
    instantiator: Instantiator | None,
    dry_runner: DryRunner | None = None,
) -> Outcome:
    try:
        canonical = flow if isinstance(flow, CanonicalFlow) else canonicalize(flow, settings)
    except FlowError as error:
        return Outcome.from_diagnostics([error.diagnostic])
    return assemble_canonical(canonical, settings, instantiator, Stopwatch(), dry_runner).named(canonical.name)


def assemble_canonical(
    flow: CanonicalFlow,
    settings: Settings,
    instantiator: Instantiator | None,
    watch: Stopwatch,
    dry_runner: DryRunner | None = None,
) -> Outcome:
    release = installed_release()
    structure = build_structure(flow, load_policy(settings), release, watch)
    graph, trial, report = structure.graph, structure.trial, structure.report
    constructions: Mapping[str, Construction] = {}
    if trial and instantiator:
        constructions = instantiator(trial)
        if graph:
            graph = with_components(graph, {vertex_id: each.component for vertex_id, each in constructions.items()})
        else:  # The flow is rejected whatever else is found, so a timeout or a crash does not cost it its verdict.
            constructions = {vertex_id: each for vertex_id, each in constructions.items() if not each.has_no_verdict}
        watch.lap("instantiate")
    inspected = InspectedFlow(structure, constructions, settings, release)
    if trial and instantiator:
        nothing = Construction()
        drafts = {
            each.id: constructions.get(each.id, nothing).diagnostics if each.source_sha256 else [_NO_CODE]
            for each in trial.vertices
        }
        _report_drafts(inspected, drafts, trial, report)
    inspect(inspected)
    uses = usage_of(inspected)
    watch.lap("inspect")
    dry_run = None
    if graph and dry_runner and not has_errors(report) and (log := dry_runner(with_explained_marked(inspected, graph))):
        _report_drafts(inspected, new_faults(inspected, log), graph, report)
        dry_run = summary(inspected, log)
        watch.lap("dry_run")
    more = {"dry_run": dry_run, "references": references_of(inspected, report)}
    return Outcome.from_diagnostics(report, flow.hash, graph, uses).model_copy(update=more)


def vertices_with_code(graph: Graph) -> list[str]:
    return [vertex.id for vertex in graph.vertices if vertex.source_sha256]


def _in_this_process(settings: Settings) -> Instantiator:
    def instantiate(graph: Graph) -> dict[str, Construction]:
        from flow_assembler.runtime.construction.trial import TrialGraph, construct  # Imports lfx.
        from flow_assembler.runtime.live_graph import set_sources_aside

        vertex_ids = vertices_with_code(graph)
        trial = TrialGraph(settings.storage_root).load(*set_sources_aside(graph))
        return dict(zip(vertex_ids, construct(trial, vertex_ids), strict=True))

    return instantiate


def with_components(graph: Graph, components: Mapping[str, Component | None]) -> Graph:
    vertices = [vertex.model_copy(update={"component": components.get(vertex.id)}) for vertex in graph.vertices]
    return graph.model_copy(update={"vertices": vertices})


def _report_drafts(
    flow: InspectedFlow, drafts: Mapping[str, list[DiagnosticDraft]], graph: Graph, report: Report
) -> None:
    secrets = secrets_of(graph) if any(drafts.values()) else set()
    hide = cache(partial(scrub_draft, secrets=secrets))  # Vertices with one source tend to fail with one message.
    for vertex_id, own in drafts.items():
        vertex = flow.vertices[vertex_id]
        for draft in own:
            if (missing := _MISSING_NAME.match(draft.cause)) and flow.borrows(vertex, missing[1]):
                draft = _BORROWING
            cause, hint = hide(draft.cause, draft.hint, vertex.source.text if vertex.source else "")
            cause = shorten(cause, _LONGEST_CAUSE).rstrip(".")
            if draft.code in _MENDED_BY_UPDATE and flow.is_stock(vertex) and is_outdated(flow, vertex):
                hint = f"{_UPDATE} If it still fails: {hint}" if hint and hint.startswith("Install") else _UPDATE
            # A dry run has seen for itself whether a Loop has items.
            is_reached = flow.schedule.is_due if draft.code == "dry-run-failed" else flow.schedule.always_builds
            stops_run = draft.fails_vertex and is_reached(vertex)
            where = {"vertex_id": vertex_id, "field": draft.field, "line": draft.line, "stops_run": stops_run}
            report.add(draft.code, f"{vertex.node.label} {cause}.", hint, may_pass=draft.may_pass, **where)
