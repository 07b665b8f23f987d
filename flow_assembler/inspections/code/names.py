"""The global names that a source reads and nothing defines. Python's own compiler decides what is global."""

import __future__

import ast
import builtins
import dis
import re
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from flow_assembler.inspections.code.certain import Method, certain_nodes
from flow_assembler.inspections.code.statements import bound_by
from flow_assembler.model.syntax import FILENAME

_MOST_NAMES = 20
# `_` is a builtin only at a prompt, or once gettext has run.
_ALWAYS = frozenset(vars(builtins)) - {"_"} | {"__builtins__", "__file__", "__cached__", "__annotations__"}
# The source defines names as it runs, or expects to miss some.
_DYNAMIC = re.compile(r"\b(globals\(\)|NameError\b|builtins\.\w+ *=[^=]|setattr\(builtins|import \*)")
_LOAD_GLOBAL, _STORE_GLOBAL = dis.opmap["LOAD_GLOBAL"], dis.opmap["STORE_GLOBAL"]


class UndefinedName(NamedTuple):
    name: str
    line: int
    column: int
    certain_in: frozenset[Method]  # Each call of these methods reads the name.


def undefined_names(text: str, kept: list[ast.stmt], in_scope: frozenset[str]) -> tuple[UndefinedName, ...]:
    """Only in functions: a name that is missing elsewhere makes the construction fail."""
    statements = [each for each in kept if not isinstance(each, ast.Import | ast.ImportFrom)]
    # As in lfx, annotations are never evaluated.
    flags = __future__.annotations.compiler_flag
    module = compile(ast.Module(statements, []), FILENAME, "exec", flags, dont_inherit=True)
    functions = list(_code_objects(module))
    defined = {*bound_by(kept), *(name for code in functions for name in _operands(code, _STORE_GLOBAL))}
    missing = {name for code in functions for name in _operands(code, _LOAD_GLOBAL)} - defined - in_scope - _ALWAYS
    if not missing or _DYNAMIC.search(text):
        return ()

    places: dict[tuple[int, int], str] = {}
    for code in functions:
        for step in dis.get_instructions(code) if not missing.isdisjoint(code.co_names) else ():
            if step.opcode == _LOAD_GLOBAL and step.argval in missing and step.positions:
                places[step.positions.lineno or 0, step.positions.col_offset or 0] = step.argval
    certain: dict[str, set[Method]] = {name: set() for name in missing}
    for method, node in certain_nodes(kept):
        if isinstance(node, ast.Name) and places.get((node.lineno, node.col_offset)) == node.id:
            certain[node.id].add(method)
    first = {name: place for place, name in sorted(places.items(), reverse=True)}
    found = [UndefinedName(name, line, offset + 1, frozenset(certain[name])) for name, (line, offset) in first.items()]
    return tuple(sorted(found, key=lambda each: (each.line, each.column))[:_MOST_NAMES])


def _code_objects(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _code_objects(constant)


def _operands(code: CodeType, opcode: int) -> Iterator[str]:
    """The names that one instruction is used with. `dis` would take ten times as long as compiling did."""
    opcodes, arguments = code.co_code[::2], code.co_code[1::2]
    at = -1
    while (at := opcodes.find(opcode, at + 1)) >= 0:
        start = at
        while start and opcodes[start - 1] == dis.EXTENDED_ARG:
            start -= 1
        index = int.from_bytes(arguments[start : at + 1])
        yield code.co_names[index >> 1 if opcode == _LOAD_GLOBAL else index]  # Its lowest bit is a flag.
