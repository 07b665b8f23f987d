"""What constructing one vertex showed. This is what a child process sends back, and what is kept for reuse."""

from pydantic import Field

from flow_assembler.model.base import Model
from flow_assembler.model.codes import CODES
from flow_assembler.model.graph import Component


class Finding(Model):
    """A diagnostic before the component's name is put in front of it and secrets are taken out."""

    code: str
    cause: str
    hint: str | None = None
    field: str | None = None
    line: int | None = None


class Answer(Model):
    component: Component | None = None
    findings: list[Finding] = Field(default_factory=list)

    @property
    def is_faulty(self) -> bool:
        return any(CODES[finding.code].severity == "error" for finding in self.findings)

    @property
    def has_no_verdict(self) -> bool:
        return any(CODES[finding.code].no_verdict for finding in self.findings)

    @property
    def patched_runtime(self) -> bool:
        return any(finding.code == "component-patched-runtime" for finding in self.findings)

    def plus(self, finding: Finding) -> "Answer":
        return Answer(component=self.component, findings=[*self.findings, finding])
