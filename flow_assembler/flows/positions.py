"""Finds the line and column, in a flow's file, of what a diagnostic is about."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from flow_assembler.model.diagnostics import Diagnostic, EdgeEnds

_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class Position(NamedTuple):
    """Both count from 1, and the column in characters."""

    line: int = 1
    column: int = 1


class Value:
    """A value in well-formed JSON. Its members are read only when one is asked for."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self._text, self.start, self.end = text, start, end

    @cached_property
    def _members(self) -> dict[str | int, "Value"]:
        members: dict[str | int, Value] = {}
        if self._text[self.start] in "[{":
            at = _next_value(self._text, self.start + 1)
            while self._text[at] not in "]}":
                key: str | int = len(members)
                if self.is_object:
                    key, end = _DECODER.raw_decode(self._text, at)
                    at = _next_value(self._text, end)
                _, end = _DECODER.raw_decode(self._text, at)
                members[key] = Value(self._text, at, end)
                at = _next_value(self._text, end)
        return members

    @property
    def is_object(self) -> bool:
        return self._text[self.start] == "{"

    def at(self, *path: str | int) -> "Value | None":
        found = self._members.get(path[0])
        return found.at(*path[1:]) if found and path[1:] else found

    def nearest(self, *path: str | int) -> "Value":
        """As far along the path as it leads."""
        found = self._members.get(path[0]) if path else None
        return found.nearest(*path[1:]) if found else self

    def items(self, *path: str) -> list["Value"]:
        found = self.at(*path) if path else self
        return list(found._members.values()) if found and not found.is_object else []

    def text(self, *path: str) -> str | None:
        found = self.at(*path)
        return _DECODER.raw_decode(self._text, found.start)[0] if found and self._text[found.start] == '"' else None


def _next_value(text: str, at: int) -> int:
    gap = _BETWEEN_VALUES.match(text, at)
    assert gap
    return gap.end()


class _Flow:
    """One flow's nodes and edges, with those inside its groups."""

    def __init__(self, document: Value) -> None:
        self.document = document
        self._nodes: dict[str | None, Value] = {}
        self._parents: dict[str | None, str | None] = {}
        self._edges: dict[tuple[str | None, str | None], list[Value]] = {}
        for wrapper in ("flow", "data"):
            if (inner := document.at(wrapper)) and inner.is_object:
                document = inner
        levels: list[tuple[Value, str | None]] = [(document, None)]
        for level, group_id in levels:
            for edge in level.items("edges"):
                self._edges.setdefault((edge.text("source"), edge.text("target")), []).append(edge)
            for node in level.items("nodes"):
                node_id = node.text("id") or node.text("data", "id")
                if node_id not in self._nodes:
                    self._nodes[node_id], self._parents[node_id] = node, group_id
                if members := node.at("data", "node", "flow", "data"):
                    levels.append((members, node_id))

    def subject_of(self, found: Diagnostic) -> Value:
        if found.edge and (edges := list(self._edges_between(found.edge))):
            into_field = (each for each in edges if each.text("data", "targetHandle", "fieldName") == found.field)
            return next(into_field, edges[0]).nearest("target")
        if not (found.vertex_id and (node := self._nodes.get(found.vertex_id))):
            return self.document
        if field := node.at("data", "node", "template", found.field or ("code" if found.line else "")):
            # Langflow's downloads hold code as a list of lines.
            return field.nearest("value", found.line - 1) if found.line else field.nearest("value")
        return node.nearest("id")

    def _edges_between(self, ends: EdgeEnds) -> Iterator[Value]:
        """A saved edge may end at a group, where the diagnostic names the member."""
        for source in self._with_its_groups(ends.source):
            for target in self._with_its_groups(ends.target):
                yield from self._edges.get((source, target), ())

    def _with_its_groups(self, node_id: str | None) -> Iterator[str]:
        while node_id is not None:
            yield node_id
            node_id = self._parents.get(node_id)


class FileText:
    """A JSON file with one flow or several. Nothing is decoded until it is asked for."""

    def __init__(self, data: bytes, flows: int) -> None:
        self._data, self._is_collection = data, flows > 1
        self._flows: dict[int, _Flow] = {}

    def of_flow(self, flow_number: int) -> bytes:
        """One flow of a collection, as it is written there."""
        document = self.documents[flow_number - 1]
        return self.text[document.start : document.end].encode()

    def with_flows(self, flows: Mapping[int, str]) -> bytes:
        """The file with these flows, by their numbers, in place of its own. It keeps its encoding."""
        text = self.text
        for number in sorted(flows, reverse=True):
            document = self.documents[number - 1]
            text = text[: document.start] + flows[number] + text[document.end :]
        return text.encode(json.detect_encoding(self._data))

    def position(self, found: Diagnostic, flow_number: int) -> Position:
        """The start of the flow if the diagnostic names no part of it. `flow_number` counts from 1."""
        if found.code == "invalid-json" and not self._is_collection:
            return Position(found.line or 1, found.column or 1)
        with suppress(ValueError, LookupError, RecursionError):  # The file was refused before it was read to its end.
            if found.vertex_id or found.edge:
                if flow_number not in self._flows:
                    self._flows = {flow_number: _Flow(self.documents[flow_number - 1])}
                return self._position(self._flows[flow_number].subject_of(found))
            if self._is_collection:
                return self._position(self.documents[flow_number - 1])
        return Position()

    @cached_property
    def text(self) -> str:
        return self._data.decode(json.detect_encoding(self._data))

    @cached_property
    def documents(self) -> list[Value]:
        root = Value(self.text, _next_value(self.text, 0), len(self.text.rstrip()))
        members = [] if root.at("nodes") or root.at("data") else root.items("flows") or root.items()
        return members or [root]

    @cached_property
    def _line_ends(self) -> list[int]:
        return [-1, *(match.start() for match in re.finditer("\n", self.text))]

    def _position(self, value: Value) -> Position:
        line = bisect_left(self._line_ends, value.start)
        return Position(line, value.start - self._line_ends[line - 1])
