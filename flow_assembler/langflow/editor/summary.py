"""A flow's verdict in the terms of the editor's canvas."""

from flow_assembler.langflow.canvas import read_nodes
from flow_assembler.langflow.database import SavedRow
from flow_assembler.langflow.fixing.versions import BeforeFix
from flow_assembler.langflow.page.locating import node_of
from flow_assembler.langflow.page.views import SENTENCES
from flow_assembler.langflow.verdicts.verdict import Condition, Verdicts
from flow_assembler.model.base import Model
from flow_assembler.settings import Settings

_MOST_FINDINGS = 50


class Finding(Model):
    is_fatal: bool
    message: str
    hint: str | None
    node_id: str | None  # On the canvas, so a group for its members.
    component: str | None


class EditorSummary(Model):
    condition: Condition
    label: str
    sentence: str
    is_pending: bool
    has_workers: bool
    findings: list[Finding]
    more_findings: int
    may_be_fixed: bool
    last_fix: str | None  # It changes when a fix is made or undone.


def summarize(row: SavedRow, verdicts: Verdicts, undo: BeforeFix | None, settings: Settings) -> EditorSummary:
    verdict = verdicts.by_flow[row.header.flow_id]
    faults = [found for found in verdict.diagnostics if found.severity != "note"]
    nodes = read_nodes(row.canvas, settings)[0] if faults else {}
    findings = [
        Finding(
            is_fatal=found.severity == "error" or found.stops_run,
            message=found.message,
            hint=found.hint,
            node_id=(node.top_level or node).id if (node := node_of(found, nodes)) else None,
            component=node.name if node else None,
        )
        for found in faults[:_MOST_FINDINGS]
    ]
    extent = f" In the dry run, {verdict.dry_run.extent}." if verdict.dry_run and verdict.runnable else ""
    return EditorSummary(
        condition=verdict.condition,
        label=verdict.label,
        sentence=SENTENCES[verdict.condition] + extent,
        is_pending=verdict.pending,
        has_workers=bool(verdicts.workers),
        findings=findings,
        more_findings=len(faults) - len(findings),
        may_be_fixed=verdict.may_be_fixed,
        last_fix=undo.id if undo else None,
    )
