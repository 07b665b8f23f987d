"""One line in the list of jobs. It holds nothing of the flow or of its request."""

from typing import Literal

from pydantic import Field

from flow_assembler.model.base import Model
from flow_assembler.model.outcomes import Reason

JobState = Literal["running", "parked", "queued", "failed"]


class JobSummary(Model):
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
