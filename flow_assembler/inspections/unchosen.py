"""A required field that is empty, where that means no model or no knowledge base. Each new template starts so."""

from typing import NamedTuple

from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.model.diagnostics import diagnose
from flow_assembler.pipeline.vertices import VertexDraft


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


def inspect(flow: InspectedFlow) -> None:
    for at, found in enumerate(flow.diagnostics):
        if found.code == "required-input-missing" and found.vertex_id and found.field:
            vertex, name = flow.vertices[found.vertex_id], found.field
            if vertex.node.fields[name].get("type") == "model" and flow.is_filled(vertex, "model_name"):
                continue  # That may name the model in its place.
            if kind := _kind(flow, vertex, name):
                field = vertex.node.field_label(name)
                flow.diagnostics[at] = diagnose(
                    kind.code,
                    f"{vertex.node.label} has no {kind.thing} chosen.",
                    kind.hint.format(field=field),
                    vertex_id=found.vertex_id,
                    field=name,
                    stops_run=_stops_run(flow, vertex),
                )


def _stops_run(flow: InspectedFlow, vertex: VertexDraft) -> bool:
    gives_error_as_answer = flow.schedule.used_outputs[vertex.node.id] == {"structured_response"}  # An Agent's.
    is_called = flow.schedule.is_due(vertex) and not vertex.node.is_tool
    return flow.is_stock(vertex) and is_called and not gives_error_as_answer


def _kind(flow: InspectedFlow, vertex: VertexDraft, name: str) -> _Kind | None:
    if vertex.node.fields[name].get("type") == "model":
        return _MODEL
    return _BASES.get(name) if flow.is_stock(vertex) else None
