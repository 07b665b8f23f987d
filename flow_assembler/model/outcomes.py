"""How an assembly ended: the `Outcome` for the caller, and the `Event` for the result streams."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import Field

from flow_assembler.model.base import Model
from flow_assembler.model.codes import CODES
from flow_assembler.model.diagnostics import Diagnostic, has_errors
from flow_assembler.model.dry_run import DryRun
from flow_assembler.model.graph import Graph
from flow_assembler.model.references import References
from flow_assembler.model.usage import Usage

Status = Literal["assembled", "rejected", "failed", "superseded"]
Reason = Literal["run", "save", "warmup"]


def _is_runnable(fields: dict[str, Any]) -> bool:
    return fields.get("status") == "assembled" and not any(found.stops_run for found in fields.get("diagnostics", ()))


class Outcome(Model):
    status: Status
    flow_hash: str | None = None
    name: str | None = None
    cached: bool = False
    diagnostics: list[Diagnostic] = Field(default_factory=list)
    graph: Graph | None = Field(None, repr=False)
    runnable: bool = Field(default_factory=_is_runnable)
    dry_run: DryRun | None = None
    uses: Usage | None = None  # None if the input was no flow, or if release 0.1 stored the outcome.
    references: References | None = None  # Likewise.

    @classmethod
    def from_diagnostics(
        cls, diagnostics: Sequence[Diagnostic], flow_hash: str | None = None, uses: Usage | None = None
    ) -> Self:
        """The outcome that these diagnostics amount to."""
        if not has_errors(diagnostics):
            return cls(status="assembled", flow_hash=flow_hash, diagnostics=list(diagnostics), uses=uses)
        failed = any(CODES[found.code].no_verdict for found in diagnostics if found.code in CODES)
        status: Status = "failed" if failed else "rejected"
        return cls(status=status, flow_hash=flow_hash, diagnostics=list(diagnostics), uses=uses)

    @property
    def lacks_dry_run(self) -> bool:
        return self.status == "assembled" and self.dry_run is None

    def named(self, name: str | None) -> Self:
        return self.model_copy(update={"name": name})


class Event(Model):
    job_id: str
    status: Status
    flow_hash: str | None = Field(description="Null if the input was no flow, or was never read.")
    environment: str = Field(description="With `tenant` and `flow_hash`, names the cache entry.")
    flow_id: str | None
    revision: int
    tenant: str
    reason: Reason
    cached: bool = Field(description="The answer came from the cache, and no component code ran.")
    diagnostics: list[Diagnostic]
    diagnostics_omitted: int = Field(0, description="How many more the cache entry holds.")
    timings: dict[str, float] = Field(description="Milliseconds spent in the queue and in each step.")
    instantiated: int = Field(0, description="Vertices whose constructor ran for this job.")
    reused: int = Field(0, description="Vertices left unchanged since an earlier assembly, and not constructed again.")
    name: str | None = Field(None, description="The flow's name, as submitted. Null if it has none, or was never read.")
    runnable: bool = Field(
        default_factory=_is_runnable,
        description="The flow is assembled, and nothing shows that a run of it, as saved, must fail.",
    )
    uses: Usage | None = Field(None, description="What the flow depends on. Null if it was never read.")
    has_request: bool = Field(False, description="The job carries a request, which is stored apart from the event.")
    shared: int = Field(0, description="How many of the `instantiated` vertices other slots constructed.")
    dry_run: DryRun | None = Field(None, description="How much of the flow ran with stand-ins. Null if none was tried.")
    references: References | None = Field(
        None, description="What the flow refers to. Null if it was never read, or if only the cache entry has room."
    )
    # It has to stay the last, where finish.lua fills it in.
    change: Literal["broke", "recovered"] | None = Field(
        None, description="`broke` if the flow could run until this verdict, and `recovered` if it now can again."
    )

    def to_outcome(self) -> Outcome:
        """All that the event knows; the graph is in the cache."""
        return Outcome(**{name: value for name, value in vars(self).items() if name in Outcome.model_fields})
