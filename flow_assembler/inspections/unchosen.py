"""A required field that is empty, where that means no model or no knowledge base. Each new template starts so."""

from typing import NamedTuple

from flow_assembler.inspections.inspected import BoundVertex
from flow_assembler.model.diagnostics import diagnose
from flow_assembler.model.records import Finding


class _Kind(NamedTuple):
    code: str
    thing: str
    hint: str


_MODEL = _Kind(
    "model-not-chosen",
    "model",
    "In the editor, click the field {field} and choose a model, even if it already suggests one. "
    "If it offers none, first enter a provider's API key under Settings, Model Providers.",
)
_BASES = {
    "knowledge_base": _Kind(
        "knowledge-base-not-chosen",
        "knowledge base",
        "In the editor, click the field {field} and choose one. "
        "If it offers none, first make one on the Knowledge page, and add your documents to it.",
    ),
    "memory_base": _Kind(
        "knowledge-base-not-chosen",
        "memory base",
        "In the editor, click the field {field} and choose or make one.",
    ),
}


def inspect(vertex: BoundVertex) -> None:
    for at, finding in enumerate(vertex.findings):
        if finding.diagnostic.code == "required-input-missing" and (name := finding.diagnostic.field):
            if vertex.node.fields[name].get("type") == "model" and vertex.is_filled("model_name"):
                continue  # That may name the model in its place.
            if kind := _kind(vertex, name):
                gives_error_as_answer = vertex.used_outputs == {"structured_response"}  # An Agent's.
                found = diagnose(
                    kind.code,
                    f"{vertex.node.label} has no {kind.thing} chosen.",
                    kind.hint.format(field=vertex.node.field_label(name)),
                    vertex_id=vertex.node.id,
                    field=name,
                    stops_run=vertex.is_stock and not (vertex.node.is_tool or gives_error_as_answer),
                )
                vertex.findings[at] = Finding(step=finding.step, diagnostic=found, reach="due")


def _kind(vertex: BoundVertex, name: str) -> _Kind | None:
    if vertex.node.fields[name].get("type") == "model":
        return _MODEL
    return _BASES.get(name) if vertex.is_stock else None
