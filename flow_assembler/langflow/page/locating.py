"""Puts each diagnostic in the editor's terms: the component's and the field's names, and the lines of code."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from flow_assembler.flows.canonical import join_lines
from flow_assembler.langflow.canvas import CanvasNode
from flow_assembler.langflow.verdicts.verdict import Verdict
from flow_assembler.model.diagnostics import Diagnostic, shorten
from flow_assembler.model.redaction import is_secret, public_names, scrub, spellings_of
from flow_assembler.model.usage import variable_name

_LINES_AROUND = 2
_LONGEST_LINE = 300
_MOST_EXCERPTS = 50


class Located(NamedTuple):
    number: int
    diagnostic: Diagnostic
    node: CanvasNode | None
    code: dict[int, str]  # By line.

    @property
    def grade(self) -> str:
        return "error" if self.diagnostic.stops_run else self.diagnostic.severity


def locate(verdict: Verdict, nodes: Mapping[str, CanvasNode]) -> Iterator[Located]:
    fields = (field for node in nodes.values() for field in node.fields.values())
    hidden = (field for field in fields if is_secret(field))
    secrets = spellings_of(
        [[None if variable_name(each) else each.get("value"), each.get("default")] for each in hidden]
    )
    replaced = {found.vertex_id for found in verdict.diagnostics if found.code == "component-updated"}
    for number, found in enumerate(verdict.diagnostics, 1):
        node = node_of(found, nodes)
        # A line's number means nothing in a later save, or where other code ran than was saved.
        shows_code = verdict.current and found.vertex_id not in replaced and number <= _MOST_EXCERPTS
        lines = (
            _lines_around(node, found.line)
            if node and found.line and found.field in (None, "code") and shows_code
            else {}
        )
        shown = {at: scrub(shorten(line, _LONGEST_LINE), secrets, public_names(line)) for at, line in lines.items()}
        yield Located(number, found, node, shown)


def node_of(found: Diagnostic, nodes: Mapping[str, CanvasNode]) -> CanvasNode | None:
    """Of an edge to a deleted component, the end that is left."""
    likely = (found.vertex_id, *((found.edge.target, found.edge.source) if found.edge else ()))
    return next((nodes[each] for each in likely if each and each in nodes), None)


def _lines_around(node: CanvasNode, line: int) -> dict[int, str]:
    code = join_lines(node.fields.get("code", {}).get("value"))
    lines = re.split(r"\r\n|\r|\n", code) if isinstance(code, str) else []  # Where Python ends a line.
    return {at: text for at, text in enumerate(lines, 1) if abs(at - line) <= _LINES_AROUND}
