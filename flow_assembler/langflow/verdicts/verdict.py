"""All that is known of one flow, as the routes give it."""

from datetime import datetime
from typing import Literal, NamedTuple

from flow_assembler.model.base import Model
from flow_assembler.model.codes import MENDABLE_CODES
from flow_assembler.model.diagnostics import Diagnostic
from flow_assembler.model.dry_run import DryRun
from flow_assembler.model.outcomes import Status
from flow_assembler.model.summary import Runs

# The gravest first.
Condition = Literal[
    "broken", "will-fail", "runs-fail", "runs-failed", "unchecked", "warnings", "waiting", "fine", "empty"
]
LABELS: dict[Condition, str] = {
    "broken": "Broken",
    "will-fail": "Will fail",
    "runs-fail": "Runs fail",
    "runs-failed": "Some runs failed",
    "unchecked": "Not checked",
    "warnings": "Warnings",
    "waiting": "Waiting",
    "fine": "Fine",
    "empty": "Empty",
}
_OUTDATED = ("component-outdated", "component-update-breaks", "component-updated")


class Verdict(Model):
    flow_id: str
    name: str
    condition: Condition
    status: Status | None = None  # None until the flow has had a verdict.
    runnable: bool | None = None
    current: bool  # The verdict is on the flow as it is saved now.
    pending: bool  # One is still to come. A flow with no canvas is neither current nor pending.
    stale: bool = False  # It comes from an environment that none of the live workers has.
    flow_hash: str | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    diagnostics_omitted: int = 0
    dry_run: DryRun | None = None
    saved_at: datetime
    owner_name: str
    endpoint_name: str | None
    runs: Runs | None  # None if Langflow has recorded none.
    # Among the flows that were asked for with it, so that it names none that is hidden.
    called_by: tuple[str, ...] = ()

    @property
    def is_outdated(self) -> bool:
        return any(found.code in _OUTDATED for found in self.diagnostics)

    @property
    def may_be_fixed(self) -> bool:
        """Only a preview tells for sure."""
        return self.is_outdated or any(found.code in MENDABLE_CODES for found in self.diagnostics)

    @property
    def label(self) -> str:
        is_partial = self.condition == "fine" and not (self.dry_run and self.dry_run.is_whole)
        return "Fine so far" if is_partial else LABELS[self.condition]

    @property
    def is_old(self) -> bool:
        return self.status is not None and (self.pending or self.stale)


class Verdicts(NamedTuple):
    by_flow: dict[str, Verdict]
    workers: int
    environments: set[str]
