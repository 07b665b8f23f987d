"""What `fix` has made of a flow, and what it asks a child to make of an installed component."""

from collections.abc import Callable
from typing import Any, Literal, Self

from pydantic import Field

from flow_assembler.model.base import Model
from flow_assembler.model.diagnostics import Diagnostic
from flow_assembler.model.graph import Json
from flow_assembler.model.outcomes import Outcome


class Change(Model):
    rule: str
    vertex_id: str | None
    component: str = Field(description="Its name on the canvas.")
    texts: list[str] = Field(description="What changes, in an author's words. Each goes on from the name.")
    reason: str | None = Field(None, description="Why it was not made, or has to be reviewed.")

    @classmethod
    def of(cls, fault: Diagnostic, component: str = "The flow") -> Self:
        """A fault that is left for a person."""
        texts = [fault.message]
        return cls(rule=fault.code, vertex_id=fault.vertex_id, component=component, texts=texts, reason=fault.hint)


class Fix(Model):
    before: Outcome
    after: Outcome
    changes: list[Change] = Field(default_factory=list)
    to_review: list[Change] = Field(default_factory=list, description="Not made: a run would do something else.")
    left_to_do: list[Change] = Field(default_factory=list)
    proof: Literal["dry-run", "weaker"] = Field("dry-run", description="`weaker` if the result had no dry run.")
    flow: bytes | None = Field(None, repr=False, description="The fixed flow, with its secrets. None if unchanged.")

    @classmethod
    def failed(cls, fault: Diagnostic) -> Self:
        """For a flow that could not even be read."""
        outcome = Outcome.from_diagnostics([fault])
        return cls(before=outcome, after=outcome, left_to_do=[Change.of(fault)], proof="weaker")

    def without_flow(self) -> Json:
        """All that may be shown."""
        return {name: value for name, value in vars(self).items() if name != "flow"}


def label_of(outcome: Outcome) -> str:
    if outcome.status != "assembled":
        return "Broken" if outcome.status == "rejected" else "Not checked"
    has_warnings = any(found.severity == "warning" for found in outcome.diagnostics)
    return "Will fail" if not outcome.runnable else "Warnings" if has_warnings else "Fine"


class NodeWish(Model):
    """Asks for an installed component's node, as the editor would have it with these values. None is a secret."""

    code: str
    fields: dict[str, dict[str, Any]] = Field(default_factory=dict)
    is_tool: bool = False


# None if the component does not load.
NodeMaker = Callable[[NodeWish], Json | None]
