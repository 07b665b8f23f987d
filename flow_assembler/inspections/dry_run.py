"""Joins a dry run's faults to what the inspections have found, so that each fault is told once."""

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.diagnostics import Diagnostic, Report
from flow_assembler.model.dry_run import DryRunLog
from flow_assembler.model.graph import Graph

# Each says why its component fails when it runs, and says it better than the exception does.
_EXPLAINING = frozenset(
    {
        *("prompt-invalid", "prompt-variable-unbound", "prompt-variable-reserved", "stale-output", "value-refused"),
        *("run-needs-package", "wrong-base-class", "input-shadowed", "file-outside-storage", "undefined-name"),
        *("statement-skipped", "loop-without-data", "not-constructed", "model-not-chosen", "knowledge-base-not-chosen"),
    }
)


def new_faults(log: DryRunLog, graph: Graph, report: Report) -> dict[str, list[DiagnosticDraft]]:
    """The log comes from a flow's own code, so only faults of the dry run's code, at real vertices, are taken."""
    faults = {}
    for vertex in graph.vertices:
        told = [found for found in report if found.vertex_id == vertex.id] if vertex.id in log.faults else []
        for fault in log.faults.get(vertex.id, ())[:1]:
            if fault.code == "dry-run-failed" and not any(_explains(found, fault) for found in told):
                faults[vertex.id] = [fault]
    return faults


def _explains(found: Diagnostic, fault: DiagnosticDraft) -> bool:
    is_same_line = found.line is not None and found.line == fault.line
    return is_same_line or (found.code in _EXPLAINING and found.line is None) or found.stops_run
