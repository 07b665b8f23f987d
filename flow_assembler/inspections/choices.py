"""A shipped component that needs a flow, a file or the like to be chosen, though it marks no field as required."""

from typing import NamedTuple

from flow_assembler.inspections.inspected import BoundVertex


class _Choice(NamedTuple):
    thing: str
    fields: tuple[str, ...]  # Any of them will do. The editor asks for the first.
    fails: bool = True  # Or else it runs, and does nothing.


_CHOICES = {
    "RunFlow": _Choice("flow", ("flow_name_selected", "flow_id_selected")),
    "SubFlow": _Choice("flow", ("flow_name",)),
    "FlowTool": _Choice("flow", ("flow_name",)),
    "File": _Choice("file", ("path", "file_path", "file_path_str")),
    "CSVtoData": _Choice("file", ("csv_file", "csv_path", "csv_string")),
    "JSONtoData": _Choice("file", ("json_file", "json_path", "json_string")),
    "MCPTools": _Choice("server", ("mcp_server",), fails=False),
    "Operations": _Choice("operation", ("operation",), fails=False),
    "TextOperations": _Choice("operation", ("operation",), fails=False),
    "DataOperations": _Choice("operation", ("operations",), fails=False),
    "DataFrameOperations": _Choice("operation", ("operation",), fails=False),
}


def inspect(vertex: BoundVertex) -> None:
    choice = _CHOICES.get(vertex.node.saved_type)
    if choice and vertex.is_stock and _is_missing(vertex, choice):
        name = choice.fields[0]
        vertex.report(
            "required-input-missing",
            f"has no {choice.thing} chosen in its field {vertex.node.field_label(name)}",
            f"Choose the {choice.thing} in the editor, unless each run supplies it.",
            field=name,
            # A flow is looked up even to offer it as a tool.
            stops_run=choice.fails and not vertex.value("silent_errors"),
        )


def _is_missing(vertex: BoundVertex, choice: _Choice) -> bool:
    first = vertex.node.fields.get(choice.fields[0], {})
    # The field is hidden while files come from a cloud, and step 6 reports one that is required.
    if not first.get("show") or first.get("required") or (choice.thing == "file" and vertex.node.is_tool):
        return False
    match vertex.value("storage_location"):
        case [{"name": location}] if location != "Local":
            return False
    return not any(vertex.is_filled(name) for name in choice.fields)
