"""Converts a value from the panel to its field's type, with the results that lfx gives."""

from collections.abc import Callable
from typing import Any

import orjson

from flow_assembler.flows.reading import json_type
from flow_assembler.model import syntax


class UnconvertibleError(Exception):
    """Says what is wrong without quoting the value, which may be a secret."""


# The field gives no parameter at all, which is not the same as a parameter that is None.
ABSENT: Any = object()


def convert(field_type: str, value: Any) -> Any:
    if value is None and field_type not in _KEEP_NULL:
        return ABSENT
    return CONVERTERS[field_type](value)


def is_json(value: Any) -> bool:
    """Whether the value comes back from JSON as it went in."""
    try:
        return bool(orjson.loads(orjson.dumps(value)) == value)
    except orjson.JSONEncodeError:
        return False


def _number(cast: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def convert_number(value: Any) -> Any:
        if isinstance(value, list | dict):
            raise UnconvertibleError(f"holds {json_type(value)}, where a number should be")
        try:
            return cast(value)
        except ValueError:
            return value  # Text that is no number, such as "" or a variable's name, is for the component to judge.

    return convert_number


def _text(value: Any) -> Any:
    if isinstance(value, list):
        return [_text_of_item(item) for item in value]
    return _unescape(value) if isinstance(value, str) else ABSENT


def _text_of_item(item: Any) -> str:
    text = item
    if isinstance(item, dict):  # A serialized Message has `text`; a serialized Data has it under `data`.
        holder = item if "text" in item else item.get("data")
        text = holder.get("text", "") if isinstance(holder, dict) else ""
    return _unescape(text) if isinstance(text, str) else str(item)


def _unescape(text: str) -> str:
    return text.replace("\\n", "\n")


def _flag(value: Any) -> Any:
    return bool(value) if isinstance(value, bool | str) else ABSENT


def _mapping(value: Any) -> Any:
    if not isinstance(value, list):
        return value
    rows = _rows(value)
    if not all("key" in row and "value" in row for row in rows):
        return {key: item for row in rows for key, item in row.items()}
    if any(isinstance(row["key"], list | dict) for row in rows):
        raise UnconvertibleError("has a row whose `key` is a list or an object")
    return {row["key"]: row["value"] for row in rows}


def _rows(value: Any) -> list[dict[str, Any]]:
    if value is None:
        return []
    if not isinstance(value, list):
        raise UnconvertibleError(f"holds {json_type(value)}, where a list of rows should be")
    for number, row in enumerate(value, 1):
        if not isinstance(row, dict):
            raise UnconvertibleError(f"holds {json_type(row)} as row {number}, where an object should be")
    return value


def _literal(value: Any) -> Any:
    if isinstance(value, list):  # Lines of text were joined when the flow was read.
        raise UnconvertibleError("holds lines of code that are not all text")
    if not value:
        return None
    try:
        return syntax.literal(value) if isinstance(value, str) else value
    except (ValueError, SyntaxError, TypeError, OverflowError, MemoryError, RecursionError):
        return value


def _as_saved(value: Any) -> Any:
    return value or ABSENT


_PLAIN_TYPES = "Any prompt mustache tab sortableList actionPicker duration auth connect connection_ref query mcp model"
CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "str": _text,
    "bool": _flag,
    "int": _number(int),
    "float": _number(float),
    "slider": _number(float),
    "dict": _mapping,
    "NestedDict": _mapping,
    "table": _rows,
    "tools": _rows,
    "code": _literal,
    **dict.fromkeys([*_PLAIN_TYPES.split(), "data_display"], _as_saved),
}
_KEEP_NULL = frozenset({"dict", "NestedDict", "table", "code"})
