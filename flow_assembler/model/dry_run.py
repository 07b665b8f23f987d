"""What a dry run showed: `DryRun` for the verdict, and `DryRunLog` as its child reports it."""

from typing import Literal

from pydantic import Field

from flow_assembler.model.base import Model
from flow_assembler.model.construction import DiagnosticDraft

Why = Literal["failed", "network", "database", "machine", "stand-in", "not-started", "time", "size", "crash"]

# Each goes on from a component's name.
REASONS: dict[Why, str] = {
    "failed": "failed",
    "network": "needs the network",
    "database": "needs Langflow's database",
    "machine": "needs a file, a variable or a program of the server",
    "stand-in": "needs real input",
    "not-started": "was not started by the run",
    "time": "was left out for lack of time",
    "size": "was left out for the flow's size",
    "crash": "was left out since the run crashed",
}
MOST_NAMED = 200


class NotReached(Model):
    vertex_id: str
    why: Why


class DryRun(Model):
    vertices: int
    ran: int = Field(description="How many of the vertices ran to their end.")
    not_reached: list[NotReached] = Field(description=f"The others, up to {MOST_NAMED}; in a long event, ten.")

    @property
    def is_whole(self) -> bool:
        return self.ran == self.vertices

    @property
    def extent(self) -> str:
        return f"{self.ran:,} of {self.vertices:,} ran"


class ModelCall(Model):
    """Digests, by which two dry runs are compared."""

    model: str  # With its address.
    prompt: str
    tools: dict[str, str]  # By name.


class DryRunLog(Model):
    not_reached: dict[str, Why]
    faults: dict[str, list[DiagnosticDraft]] = Field(default_factory=dict)
    modules: list[str] = Field(default_factory=list)  # Those that the run had to import.
    calls: list[ModelCall] = Field(default_factory=list)
    answers: dict[str, str] = Field(default_factory=dict)  # A digest of what each output component said.
