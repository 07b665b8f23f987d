"""One line in the list of flows or of jobs, and what Langflow's plugin adds to a worker's verdict."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from flow_assembler.model.base import Model
from flow_assembler.model.diagnostics import Diagnostic
from flow_assembler.model.dry_run import DryRun
from flow_assembler.model.outcomes import Outcome, Reason, Status
from flow_assembler.model.references import References
from flow_assembler.model.usage import Usage


class Runs(Model):
    last_at: datetime
    failed_at: datetime | None = Field(None, description="The latest failure since the flow's last save.")
    failed_vertex: str | None = Field(None, description="Where that run failed, if Langflow has recorded it.")
    last_failed: bool = Field(False, description="No run has succeeded since.")


class Amendment(Model):
    # These two name the worker's verdict that it is about.
    flow_hash: str | None
    environment: str | None
    status: Status | None
    runnable: bool | None
    condition: str
    codes: list[str]
    findings: list[Diagnostic]
    withdrawn: list[Diagnostic]  # The worker's, which do not hold in this Langflow.
    owner: str
    endpoint: str | None
    runs: Runs | None
    called_by: list[str] = Field(default_factory=list)

    def is_about(self, flow_hash: str | None, environment: str) -> bool:
        return self.status is not None and (self.flow_hash, self.environment) == (flow_hash, environment)


def amended(outcome: Outcome, findings: list[Diagnostic], withdrawn: list[Diagnostic]) -> Outcome:
    if not (findings or withdrawn):
        return outcome
    verdict = Outcome.from_diagnostics([*(each for each in outcome.diagnostics if each not in withdrawn), *findings])
    return outcome.model_copy(update={name: getattr(verdict, name) for name in ("status", "runnable", "diagnostics")})


class FlowSummary(Model):
    flow_id: str
    tenant: str
    name: str | None = None
    status: Status
    runnable: bool
    stale: bool = Field(False, description="No live worker has the environment that gave this verdict.")
    age_seconds: float = Field(0, description="Since the job that gave this verdict was submitted.")
    codes: list[str] = Field(description="Its diagnostics' codes, each once, and the gravest first.")
    uses: Usage | None = Field(None, description="None if it is not known.")
    dry_run: DryRun | None = None
    revision: int | None = None
    flow_hash: str | None = None
    environment: str | None = None
    references: References | None = None
    # The rest is known only of a flow that Langflow's plugin has judged.
    findings: tuple[Diagnostic, ...] = Field((), description="What the plugin has found. `codes` has their codes too.")
    owner: str | None = None
    endpoint: str | None = None
    runs: Runs | None = None
    called_by: tuple[str, ...] = ()


JobState = Literal["running", "parked", "queued", "failed"]


class JobSummary(Model):
    """It holds nothing of the flow or of its request."""

    job_id: str
    tenant: str
    flow_id: str | None
    revision: int
    reason: Reason
    queue: str
    state: JobState
    age_seconds: float = Field(description="Since it was submitted.")
    running_seconds: float | None = Field(description="Since a slot took it. Null unless it is running.")
    worker: str | None = Field(description="The worker that runs it, or on which it failed.")
    attempts: int
    bytes: int = Field(description="What it counts for in Redis's memory.")
    code: str | None = Field(description="Why it failed.")
