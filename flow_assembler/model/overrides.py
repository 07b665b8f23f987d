"""Brings a run-time value into the form in which its component takes it.

lfx's inputs convert most values themselves, or raise. These are the forms that they would drop or misread in silence.
"""

import json
from typing import Any

from flow_assembler.model.base import clone
from flow_assembler.model.errors import ArgumentError

# Field types whose own values are objects, so that `{"value": ...}` is no wrapping there.
_MAPPINGS = ("dict", "NestedDict")
_OBJECTS = (*_MAPPINGS, "mcp", "auth", "connect", "duration", "data_display", "Any", "other", None)
_TEXTS = ("prompt", "mustache", "tab", "query")


def json_copy(subject: str, value: Any) -> Any:
    # orjson would write NaN as null and a date as text, and the component would get a value that nobody gave.
    try:
        json.dumps(value, allow_nan=False)
        return clone(value)
    except (TypeError, ValueError, RecursionError):
        raise ArgumentError(f"{subject} is no JSON value.") from None


def is_file_field(field: dict[str, Any]) -> bool:
    return field.get("type") == "file" or field.get("_input_type") == "FileInput"


def deliverable(name: str, field: dict[str, Any], value: Any) -> Any:
    """Raises `ArgumentError`, which never quotes the value."""
    kind = "file" if is_file_field(field) else field.get("type")
    if isinstance(value, dict) and kind not in _OBJECTS:
        value = _unwrapped(name, kind, value)
    if isinstance(value, str) and value and ("kwargs" in name or "config" in name):
        try:
            json.loads(value)
        except (ValueError, RecursionError):
            raise _refusal(name, "text that is JSON, since lfx drops any other under such a name") from None
    match kind, value:
        case "dict" | "NestedDict", list():
            return _merged(name, value)
        case "table" | "tools", dict():
            return [value]
        case "table" | "tools", _ if value is not None and not _is_list_of(dict, value):
            raise _refusal(name, "a list of rows, each an object")
        case "file", _ if value is not None and not isinstance(value, str) and not _is_list_of(str, value):
            raise _refusal(name, "a path, or a list of paths")
        case "str", str() if field.get("list") and not (field.get("value") and isinstance(field["value"], str)):
            return [value] if value else []  # An input that takes a list would take the text letter by letter.
        case "str", dict() if "text" not in value:  # An object is read as a message.
            raise _refusal(name, "text, or a message with a `text`")
        case _, dict() if kind in _TEXTS:
            raise _refusal(name, "text")
    return value


def _unwrapped(name: str, kind: Any, value: dict[str, Any]) -> Any:
    """Takes a value out of the wrapping in which Langflow's tweaks may have it."""
    if kind in ("table", "tools") and not isinstance(value.get("value"), list):
        return value  # One row, which may well have a column named `value`.
    wrappers = [key for key in (("file_path", "value") if kind == "file" else ("value",)) if key in value]
    if not wrappers:
        return value
    if value.get("load_from_db") or value.keys() - {wrappers[0], "load_from_db"}:
        raise _refusal(name, "the value alone. To change more of a field, use the `tweaks` of `restore`")
    return value[wrappers[0]]


def _merged(name: str, rows: list[Any]) -> dict[str, Any]:
    if not _is_list_of(dict, rows):
        raise _refusal(name, "an object, or a list of objects")
    if not all("key" in row and "value" in row for row in rows):
        return {key: item for row in rows for key, item in row.items()}
    if not all(isinstance(row["key"], str) for row in rows):
        raise _refusal(name, "pairs whose `key` is text")
    return {row["key"]: row["value"] for row in rows}


def _is_list_of(kind: type, value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, kind) for item in value)


def _refusal(name: str, expected: str) -> ArgumentError:
    return ArgumentError(f"The override of {name!r} would not reach the component. It takes {expected}.")
