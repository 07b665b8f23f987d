"""A shipped component that fails unless a flow or a file is chosen, though it marks no field as required."""

from typing import NamedTuple

from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.pipeline.vertices import VertexDraft


class _Choice(NamedTuple):
    thing: str
    fields: tuple[str, ...]  # Any of them will do. The editor asks for the first.


_CHOICES = {
    "RunFlow": _Choice("flow", ("flow_name_selected", "flow_id_selected")),
    "SubFlow": _Choice("flow", ("flow_name",)),
    "FlowTool": _Choice("flow", ("flow_name",)),
    "File": _Choice("file", ("path", "file_path", "file_path_str")),
    "CSVtoData": _Choice("file", ("csv_file", "csv_path", "csv_string")),
    "JSONtoData": _Choice("file", ("json_file", "json_path", "json_string")),
}


def inspect(flow: InspectedFlow) -> None:
    for vertex in flow.vertices.values():
        choice = _CHOICES.get(vertex.node.saved_type)
        if choice and flow.is_stock(vertex) and _is_missing(flow, vertex, choice):
            name, schedule = choice.fields[0], flow.schedule
            flow.report(
                "required-input-missing",
                vertex,
                f"has no {choice.thing} chosen in its field {vertex.node.field_label(name)}",
                f"Choose a {choice.thing} in the editor, unless each run supplies it.",
                field=name,
                # A flow is looked up even to offer it as a tool.
                stops_run=schedule.always_builds(vertex) and not flow.value(vertex, "silent_errors"),
            )


def _is_missing(flow: InspectedFlow, vertex: VertexDraft, choice: _Choice) -> bool:
    fields = vertex.node.fields
    first = fields.get(choice.fields[0], {})
    # The field is hidden while files come from a cloud, and step 5 reports one that is required.
    if not first.get("show") or first.get("required") or (choice.thing == "file" and vertex.node.is_tool):
        return False
    match flow.value(vertex, "storage_location"):
        case [{"name": location}] if location != "Local":
            return False
    is_filled = any(fields.get(name, {}).get(key) for name in choice.fields for key in ("value", "file_path"))
    return not (is_filled or any(flow.is_linked(vertex, name) for name in choice.fields))
