"""A value that lfx takes without complaint, for something other than what it says."""

from typing import Any

from flow_assembler.flows.reading import json_type
from flow_assembler.inspections.inspected import BoundVertex
from flow_assembler.model.graph import Json

_MEANS_OFF = frozenset({"false", "0", "no", "off", "none", "null"})
_TYPES = ("bool", "int", "str")


def inspect(vertex: BoundVertex) -> None:
    for name, field in vertex.node.fields.items():
        if (
            field.get("type") in _TYPES
            and (fault := _fault(field["type"], field.get("value")))
            and _is_read(field)
            and not vertex.is_linked(name)
        ):
            cause = f"has {fault[0]} in its field {vertex.node.field_label(name)}, {fault[1]}"
            vertex.report("value-misread", cause, fault[2], field=name)


def _is_read(field: Json) -> bool:
    return bool(field.get("show") and not field.get("load_from_db"))


def _fault(field_type: str, value: Any) -> tuple[str, str, str] | None:
    """What the field holds, what lfx makes of it, and the remedy."""
    if field_type == "bool" and isinstance(value, str) and value.strip().lower() in _MEANS_OFF:
        return "text", "which counts as on, whatever it says", "Switch it off in the editor, or save JSON's `false`."
    if field_type == "int" and isinstance(value, float) and not value.is_integer():
        return "a fraction", "which takes whole numbers and cuts the rest off", "Enter a whole number."
    if field_type == "str" and isinstance(value, int | float | dict) and value != {} and value is not False:
        hint = "Enter it again in the editor, or save it as a JSON string."
        return json_type(value), "which takes text, so the component gets the field's default", hint
    return None
