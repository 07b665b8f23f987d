"""One flow's line in the inventory."""

from pydantic import Field

from flow_assembler.model.base import Model
from flow_assembler.model.dry_run import DryRun
from flow_assembler.model.outcomes import Status
from flow_assembler.model.usage import Usage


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
