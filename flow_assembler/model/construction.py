"""What a child process is asked to construct, and what it sends back for each vertex."""

from typing import NamedTuple

from pydantic import Field

from flow_assembler.model.base import Model
from flow_assembler.model.codes import CODES
from flow_assembler.model.graph import Component


class Wanted(NamedTuple):
    type: str
    source_sha256: str
    digest: str  # Of its unit.


class Trial(NamedTuple):
    wanted: dict[str, Wanted]  # By vertex id, in order.
    graph: bytes  # The JSON of its `vertices` and `edges`.
    sources: dict[str, str]


class DiagnosticDraft(Model):
    """A diagnostic before the component's name is put in front of it and secrets are taken out."""

    code: str
    cause: str
    hint: str | None = None
    field: str | None = None
    line: int | None = None
    fails_vertex: bool = False  # On a warning: a run that gets as far as the vertex fails there.
    may_pass: bool = False


class Construction(Model):
    component: Component | None = None
    diagnostics: list[DiagnosticDraft] = Field(default_factory=list)
    is_replaced: bool = False  # lfx runs an installed class in place of this source, as for old Knowledge code.
    looked_around: bool = False  # The constructor read more of the graph than its own node and edges.

    @property
    def is_faulty(self) -> bool:
        return any(CODES[draft.code].severity == "error" for draft in self.diagnostics)

    @property
    def lacks_code(self) -> bool:
        return any(draft.code == "missing-code" for draft in self.diagnostics)

    @property
    def has_no_verdict(self) -> bool:
        return any(CODES[draft.code].no_verdict for draft in self.diagnostics)

    @property
    def patched_runtime(self) -> bool:
        return any(draft.code in ("component-patched-runtime", "component-left-state") for draft in self.diagnostics)

    @property
    def stops_others(self) -> bool:
        """The vertices after it are not constructed, or not as they would be alone."""
        return self.has_no_verdict or self.patched_runtime

    def plus(self, draft: DiagnosticDraft) -> "Construction":
        return self.model_copy(update={"diagnostics": [*self.diagnostics, draft]})
