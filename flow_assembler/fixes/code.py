"""A component's code, for the rules that change a line of it."""

import ast
import re
from collections.abc import Iterator

from flow_assembler.fixes.canvas import Place
from flow_assembler.fixes.moves import FaultyFlow
from flow_assembler.fixes.update import installed_for
from flow_assembler.model import syntax
from flow_assembler.model.diagnostics import Diagnostic

_LONGEST_SOURCE = 500_000


def faulty_code(flow: FaultyFlow, *codes: str) -> Iterator[tuple[Place, ast.Module, list[Diagnostic]]]:
    """Not that of a component which an update would replace."""
    for place in flow.canvas.components():
        if (findings := flow.findings_at(place, *codes)) and not installed_for(place, flow.catalog):
            yield place, tree_of(place.code), findings


def tree_of(code: str) -> ast.Module:
    try:
        return syntax.parse(code if len(code) <= _LONGEST_SOURCE else "")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return ast.Module([], [])


def lines_of(code: str) -> list[str]:
    """With their ends, and only where Python ends a line."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", code)
