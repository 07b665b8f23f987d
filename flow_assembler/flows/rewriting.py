"""Puts other nodes and edges into a flow's text. All that has not changed keeps its very characters."""

import json
import re
from typing import Any

import orjson

from flow_assembler.flows.positions import FileText, Value
from flow_assembler.flows.reading import at, split, unwrap
from flow_assembler.model.graph import Json


def with_canvas(data: bytes, canvas: Json) -> bytes:
    text = FileText(data, flows=1)
    (span,) = text.documents
    old, new = (split(orjson.loads(text.text))[0] for _ in range(2))
    saved = unwrap(new)
    saved.nodes[:], saved.edges[:] = canvas["nodes"], canvas["edges"]
    return text.with_flows({1: _Writer(text.text, span).write(span, old, new, "")})


class _Writer:
    """Writes what is new in the style of the flow's outermost object."""

    def __init__(self, text: str, root: Value) -> None:
        self._text, self._is_ascii = text, text.isascii()
        opening, closing = self._gaps(root)
        self._is_indented, self._step = "\n" in opening, opening.removeprefix(closing)
        colon = re.search(r'"(\s*:\s*)', text[root.start : root.end])
        self._colon = colon[1] if colon else ":"
        self._comma = "," if self._is_indented or self._colon == ":" else ", "

    def write(self, span: Value | None, old: Any, new: Any, margin: str) -> str:
        """`margin` is the line break and the indentation of the value's own line."""
        if span and orjson.dumps(old, option=orjson.OPT_SORT_KEYS) == orjson.dumps(new, option=orjson.OPT_SORT_KEYS):
            return self._text[span.start : span.end]
        if not (new and isinstance(new, dict | list)):
            return json.dumps(new, ensure_ascii=self._is_ascii)
        span, old = (span, old) if span and old and type(old) is type(new) else (None, type(new)())
        opening, closing = self._gaps(span) if span else (margin + self._step, margin)
        if self._is_indented and "\n" not in opening and not span:
            opening = closing = ""  # Within what was written on one line.
        comma = f",{opening}" if "\n" in opening else ", " if self._is_indented else self._comma
        members = [
            (self.write(None, None, key, "") + self._colon if isinstance(new, dict) else "")
            + self.write(span and span.at(was), old[was] if span and span.at(was) else None, new[key], opening)
            for key, was in (_keys(old, new) if isinstance(new, dict) else _indexes(old, new))
        ]
        first, last = "{}" if isinstance(new, dict) else "[]"
        return f"{first}{opening}{comma.join(members)}{closing}{last}"

    def _gaps(self, span: Value) -> tuple[str, str]:
        inside = self._text[span.start : span.end][1:-1]
        return inside[: len(inside) - len(inside.lstrip())], inside[len(inside.rstrip()) :]


def _keys(old: Json, new: Json) -> list[tuple[Any, Any]]:
    """In their saved order. Where that was alphabetical, it stays so."""
    keys = [key for key in old | new if key in new]
    return [(key, key) for key in (sorted(keys) if len(old) > 1 and list(old) == sorted(old) else keys)]


def _indexes(old: list[Any], new: list[Any]) -> list[tuple[Any, Any]]:
    """Each new item with the old one that it most likely was."""
    if len(old) == len(new):
        return [(index, index) for index in range(len(new))]
    was = {str(at(item, "id") or item): index for index, item in enumerate(old)}
    return [(index, was.get(str(at(item, "id") or item), -1)) for index, item in enumerate(new)]
