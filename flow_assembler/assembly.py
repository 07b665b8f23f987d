"""From a flow to its outcome: the steps that need the whole flow, around each vertex's record."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import NamedTuple

from flow_assembler.catalog.components import load_policy
from flow_assembler.flows.canonical import CanonicalFlow, canonicalize
from flow_assembler.flows.reading import Flow
from flow_assembler.inspections import inspect_flow
from flow_assembler.inspections.dry_run import new_faults, summary, with_explained_marked
from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.inspections.outdated import is_outdated
from flow_assembler.inspections.references import references_of, usage_of
from flow_assembler.model.construction import Construction, DiagnosticDraft, Trial
from flow_assembler.model.diagnostics import has_errors, shorten
from flow_assembler.model.dry_run import DryRunLog
from flow_assembler.model.errors import FlowError
from flow_assembler.model.fixes import NodeMaker
from flow_assembler.model.graph import StoredGraph
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.records import Reach, Record, Verdict
from flow_assembler.model.redaction import scrub_draft, secrets_of
from flow_assembler.model.timings import Stopwatch
from flow_assembler.pipeline import build_structure
from flow_assembler.pipeline.units import Units
from flow_assembler.recording import Instantiator, make_records, setup_of
from flow_assembler.settings import Settings, load_settings

# Gets a record for each unit.
Recorder = Callable[[Units], Mapping[str, Record]]

# None if no dry run can be made.
DryRunner = Callable[[StoredGraph], DryRunLog | None]


class Children(NamedTuple):
    """The work that is done in other processes, since it runs components' code."""

    construct: Instantiator
    dry_run: DryRunner | None
    make_node: NodeMaker


_LONGEST_CAUSE = 600
_MENDED_BY_UPDATE = ("component-error", "missing-package", "dry-run-failed")
_UPDATE = "Its code is from another release of Langflow. Use Fix, or `flow-assembler fix`, to update it."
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
    return assemble_with(flow, settings, constructing_here(settings) if instantiate else None)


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
    watch = Stopwatch()

    def record(units: Units) -> dict[str, Record]:
        return make_records(units.whole(units.digests), settings, instantiator if units.may_run else None, watch)

    outcome, stored = assemble_canonical(canonical, settings, record, watch, dry_runner)
    graph = stored.model if outcome.status == "assembled" else None
    return outcome.model_copy(update={"name": canonical.name, "graph": graph})


def assemble_canonical(
    flow: CanonicalFlow, settings: Settings, recorder: Recorder, watch: Stopwatch, dry_runner: DryRunner | None
) -> tuple[Outcome, StoredGraph]:
    """The outcome lacks its graph."""
    setup = setup_of(settings)
    structure = build_structure(flow, load_policy(settings), setup.release, watch)
    records, report = recorder(structure.units), structure.report
    graph = StoredGraph(structure.maps, {key: records[key].vertex for key in structure.vertices})
    verdicts = {key: records[key].verdict for key in structure.vertices}
    findings = [finding for each in verdicts.values() for finding in each.findings]
    of_params = [finding for finding in findings if finding.step == "params"]
    constructions = _constructions(
        verdicts, is_rejected=has_errors([*report, *(each.diagnostic for each in of_params)])
    )

    inspected = InspectedFlow(structure, constructions, setup)
    inspected.take(of_params)
    _report_drafts(inspected, {key: each.diagnostics for key, each in constructions.items()}, graph)
    inspect_flow(inspected, findings)
    watch.lap("findings")
    dry_run = None
    if dry_runner and not has_errors(report) and (log := dry_runner(with_explained_marked(inspected, graph))):
        _report_drafts(inspected, new_faults(inspected, log), graph)
        dry_run = summary(inspected, log)
        watch.lap("dry_run")
    needs = {key: each.needs for key, each in verdicts.items()}
    outcome = Outcome.from_diagnostics(report, flow.hash, usage_of(inspected, needs.values()))
    return outcome.model_copy(update={"dry_run": dry_run, "references": references_of(inspected, needs)}), graph


def _constructions(verdicts: Mapping[str, Verdict], *, is_rejected: bool) -> dict[str, Construction]:
    """Up to a timeout or a crash, after which only reused ones would follow. A rejected flow keeps its verdict."""
    found = {}
    for key, construction in ((key, each.construction) for key, each in verdicts.items() if each.construction):
        if not (is_rejected and (construction.has_no_verdict or construction.lacks_code)):
            found[key] = construction
        if construction.has_no_verdict:
            break
    return found


def constructing_here(settings: Settings) -> Instantiator:
    def instantiate(trial: Trial) -> dict[str, Construction]:
        from flow_assembler.runtime.construction.trial import TrialGraph, construct  # Imports lfx.

        graph = TrialGraph(settings.storage_root).load(trial.graph, trial.sources)
        return dict(zip(trial.wanted, construct(graph, trial.wanted), strict=True))

    return instantiate


def _report_drafts(flow: InspectedFlow, drafts: Mapping[str, list[DiagnosticDraft]], graph: StoredGraph) -> None:
    if not any(drafts.values()):
        return
    hide = cache(partial(scrub_draft, secrets=secrets_of(graph.model)))  # One source tends to fail with one message.
    for vertex_id, own in drafts.items():
        vertex = flow.vertices[vertex_id]
        for draft in own:
            if (missing := _MISSING_NAME.match(draft.cause)) and flow.borrows(vertex, missing[1]):
                draft = _BORROWING
            cause, hint = hide(draft.cause, draft.hint, vertex.source.text if vertex.source else "")
            cause = shorten(cause, _LONGEST_CAUSE).rstrip(".")
            if draft.code in _MENDED_BY_UPDATE and vertex.is_stock and is_outdated(vertex):
                hint = f"{_UPDATE} If it still fails: {hint}" if hint and hint.startswith("Install") else _UPDATE
            # A dry run has seen for itself whether a Loop has items.
            reach: Reach = "due" if draft.code == "dry-run-failed" else "built"
            stops_run = draft.fails_vertex and flow.schedule.reaches(vertex_id, reach)
            where = {"field": draft.field, "line": draft.line, "stops_run": stops_run, "may_pass": draft.may_pass}
            flow.report(draft.code, vertex, cause, hint, **where)
