"""What a flow refers to outside its JSON. The workers list it, and only Langflow knows what is there."""

import re
from typing import Annotated, Literal

from pydantic import Field

from flow_assembler.model.base import Model
from flow_assembler.model.diagnostics import Diagnostic, diagnose, label

MOST_LISTED = 200

_LACKED_MODULE = re.compile(r".*module '([\w.]+)'.* is not installed", re.DOTALL)


class _Reference(Model):
    name: str
    vertex_id: str
    component: str = Field(description="The vertex's name in the editor.")
    field: str
    needed: bool = Field(description="Without it, every run fails.")

    def finding(self, code: str, cause: str, hint: str, *, stops_run: bool) -> Diagnostic:
        """`cause` goes on from the component's name."""
        message = f"{label(self.component, self.vertex_id)} {cause}."
        return diagnose(code, message, hint, vertex_id=self.vertex_id, field=self.field, stops_run=stops_run)


class NamedReference(_Reference):
    """An `empty-field` is named by its label, to which a variable may be applied."""

    kind: Literal["file", "mcp-server", "knowledge-base", "memory-base", "connection", "module", "empty-field"]


class VariableReference(_Reference):
    """A name that looks like a key is replaced by `#` and four digits of its hash."""

    kind: Literal["variable"] = "variable"
    always_read: bool = Field(description="Every run looks it up, and fails without it if there is no fallback.")
    by_request: bool = Field(description="A request's header may supply it.")
    takes_credential: bool = Field(description="The field accepts a variable of the type Credential.")


class ProviderReference(_Reference):
    kind: Literal["provider"] = "provider"
    variable: str | None = Field(description="The variable that is tried before the provider's own key.")
    key_label: str | None = Field(description="The label of the key's field, if a variable may be applied to it.")


class FlowReference(_Reference):
    kind: Literal["flow"] = "flow"
    flow_id: str | None = Field(description="Null if the flow is found by its name.")
    always_run: bool = Field(description="Every run runs that flow too. A tool is only loaded.")
    inputs: list[tuple[str, str]] = Field(description="The vertices and fields of that flow that get a value.")
    outputs: list[str] = Field(description="The vertices of that flow whose results are passed on.")


Reference = Annotated[
    NamedReference | VariableReference | ProviderReference | FlowReference, Field(discriminator="kind")
]


class References(Model):
    items: list[Reference] = Field(description=f"Up to {MOST_LISTED}, and first those that every run needs.")
    ends: list[str] = Field(description=f"Up to {MOST_LISTED} input and output vertices, which a caller can use.")

    @property
    def calls(self) -> list[FlowReference]:
        return [each for each in self.items if each.kind == "flow"]


def lacked_module(found: Diagnostic) -> str | None:
    """The module that a worker says it lacks, in any of its three ways."""
    if found.code in ("missing-package", "run-needs-package", "dry-run-failed"):
        return match[1] if (match := _LACKED_MODULE.match(found.message)) else None
    return None
