"""One flow while its references are resolved."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar
from uuid import UUID

from flow_assembler.langflow.database import Header
from flow_assembler.model.diagnostics import Diagnostic
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.references import Reference
from flow_assembler.model.summary import amended

R = TypeVar("R")


@dataclass
class Case:
    header: Header
    own: Outcome | None  # The worker's.
    findings: list[Diagnostic] = field(default_factory=list)
    withdrawn: list[Diagnostic] = field(default_factory=list)
    callees: list[str] = field(default_factory=list)

    @property
    def references(self) -> list[Reference]:
        return self.own.references.items if self.own and self.own.references else []

    @property
    def standing(self) -> list[Diagnostic]:
        """The worker's diagnostics, less those that are withdrawn."""
        return [found for found in self.own.diagnostics if found not in self.withdrawn] if self.own else []

    @property
    def outcome(self) -> Outcome | None:
        return self.own and amended(self.own, self.findings, self.withdrawn)

    def add(self, finding: Diagnostic) -> None:
        if finding not in self.findings:
            self.findings.append(finding)


Asked = list[tuple[Case, R]]


def owners_of(asked: Iterable[tuple[Case, Any]]) -> list[UUID]:
    return [UUID(owner) for owner in {case.header.owner for case, _ in asked}]
