"""All that is known of one flow, as the routes give it."""

from datetime import datetime
from typing import Literal, NamedTuple

from flow_assembler.model.base import Model
from flow_assembler.model.diagnostics import Diagnostic
from flow_assembler.model.dry_run import DryRun
from flow_assembler.model.outcomes import Status
from flow_assembler.model.summary import Runs

# The gravest first.
Condition = Literal[
    "broken", "will-fail", "runs-fail", "runs-failed", "unchecked", "warnings", "waiting", "fine", "empty"
]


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
    called_by: tuple[
        str, ...
    ] = ()  # Among the flows that were asked for with it, so that it names none that is hidden.


class Verdicts(NamedTuple):
    by_flow: dict[str, Verdict]
    workers: int
    environments: set[str]
