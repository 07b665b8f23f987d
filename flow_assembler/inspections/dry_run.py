"""Joins a dry run's faults to what the inspections have found, so that each fault is told once."""

from collections import defaultdict
from itertools import islice

from flow_assembler.inspections.inspected import InspectedFlow, InspectedVertex
from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.diagnostics import Diagnostic
from flow_assembler.model.dry_run import MOST_NAMED, DryRun, DryRunLog, NotReached
from flow_assembler.model.graph import StoredGraph
from flow_assembler.model.stand_ins import IS_EXPLAINED

_CODES = ("dry-run-failed", "result-is-error", "tool-name-invalid", "template-key-missing")
_UNCHOSEN = ("model-not-chosen", "knowledge-base-not-chosen")
_UNSURE = ("stand-in", "machine", "database")
# Each says why its component fails when it runs, and says it better than the exception does.
_EXPLAINING = frozenset(
    {
        *("prompt-invalid", "prompt-variable-unbound", "prompt-variable-reserved", "stale-output", "value-refused"),
        *("run-needs-package", "wrong-base-class", "input-shadowed", "file-outside-storage", "not-constructed"),
        *("loop-without-data", *_UNCHOSEN),
    }
)


def with_explained_marked(flow: InspectedFlow, graph: StoredGraph) -> StoredGraph:
    """To find whose fault a failure is takes longer than the run, and each new template has one of these."""
    explained = (found.vertex_id for found in flow.diagnostics if found.stops_run and found.code in _UNCHOSEN)
    vertices = map(graph.vertex, filter(None, explained))
    marked = {each["id"]: each | {"node": each["node"] | {IS_EXPLAINED: True}} for each in vertices}
    return StoredGraph(graph.maps, {**graph.vertices, **marked}) if marked else graph


def new_faults(flow: InspectedFlow, log: DryRunLog) -> dict[str, list[DiagnosticDraft]]:
    """The log comes from a flow's own code, so only the dry run's codes, at real vertices, are taken from it."""
    told = defaultdict(list)
    for at, found in enumerate(flow.diagnostics):
        told[found.vertex_id].append(at)
    faults = defaultdict(list)
    for vertex_id, vertex in flow.vertices.items() if log.faults else ():
        for fault in {each.code: each for each in log.faults.get(vertex_id, ()) if each.code in _CODES}.values():
            same = next((at for at in told[vertex_id] if _explains(flow.diagnostics[at], fault, vertex)), None)
            if same is None:
                faults[vertex_id].append(fault)
            elif fault.fails_vertex and flow.schedule.reaches(vertex_id, "due") and _may_stop(flow.diagnostics[same]):
                flow.diagnostics[same] = flow.diagnostics[same].model_copy(update={"stops_run": True})
    return faults


def summary(flow: InspectedFlow, log: DryRunLog) -> DryRun:
    """A failure that the dry run put down to its stand-ins is the flow's own if an inspection knows its cause."""
    faulty = {found.vertex_id for found in flow.diagnostics if found.stops_run or found.code in _UNCHOSEN}
    left = {each: why for each in flow.vertices if (why := log.not_reached.get(each))}
    named = [
        NotReached(vertex_id=each, why="failed" if each in faulty and why in _UNSURE else why)
        for each, why in islice(left.items(), MOST_NAMED)
    ]
    return DryRun(vertices=len(flow.vertices), ran=len(flow.vertices) - len(left), not_reached=named)


def _explains(found: Diagnostic, fault: DiagnosticDraft, vertex: InspectedVertex) -> bool:
    if fault.code not in ("dry-run-failed", "result-is-error") or found.severity == "note":
        return False
    if found.line is not None:
        return found.line == fault.line or (found.stops_run and found.code == "undefined-name")
    if found.code == "required-input-missing" and found.field:
        names = (found.field, vertex.node.fields.get(found.field, {}).get("display_name"))
        return found.stops_run or any(isinstance(name, str) and name.lower() in fault.cause.lower() for name in names)
    return found.code in _EXPLAINING


def _may_stop(found: Diagnostic) -> bool:
    return found.code != "not-constructed"
