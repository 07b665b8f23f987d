"""The top-level statements that lfx runs, and those that it passes over."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_DEFINITIONS = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef
_KINDS: dict[type, str] = {
    ast.Try: "`try` block",
    ast.TryStar: "`try` block",
    ast.If: "`if` block",
    ast.For: "`for` loop",
    ast.While: "`while` loop",
    ast.With: "`with` block",
    ast.Match: "`match` block",
    ast.AugAssign: "augmented assignment",
    ast.Expr: "call",
}
# A component works the same without these.
_REPORTING = frozenset({"print", "logger", "logging", "log", "warnings"})


class Skipped(NamedTuple):
    line: int
    kind: str
    names: frozenset[str]  # What it would have defined.


def is_run(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.ImportFrom):
        return statement.module is not None
    return isinstance(statement, ast.Import | ast.Assign | ast.AnnAssign | _DEFINITIONS)


def bound_by(nodes: Iterable[ast.AST]) -> Iterator[str]:
    """The names that these statements bind in their own scope."""
    pending = list(nodes)
    while pending:
        match node := pending.pop():
            case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
                yield node.name
            case ast.alias():
                yield node.asname or node.name.partition(".")[0]
            case ast.Name(ctx=ast.Store()):
                yield node.id
            case ast.AnnAssign(value=None) | ast.Lambda() | ast.comprehension():
                pass
            case _:
                pending += ast.iter_child_nodes(node)


def skipped_statements(tree: ast.Module, undefined: set[str]) -> tuple[Skipped, ...]:
    """Those whose loss shows: they act, or define a name that is missed, or give a name another value."""
    skipped = [statement for statement in tree.body if not is_run(statement)]
    if not skipped:
        return ()
    assigned = set(bound_by(each for each in tree.body if isinstance(each, ast.Assign | ast.AnnAssign)))
    found = []
    for statement in skipped:
        names = frozenset(bound_by([statement]))
        if names & undefined or (not _is_never_run(statement) and (names & assigned or _acts(statement))):
            found.append(Skipped(statement.lineno, _KINDS.get(type(statement), "statement"), names))
    return tuple(found)


def _is_never_run(statement: ast.stmt) -> bool:
    """Python would not run it either, in an imported module."""
    match statement:
        case ast.If(test=ast.Name("TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING"), orelse=[]):
            return True
        case ast.If(test=ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")]), orelse=[]):
            return True
    return False


def _acts(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Call(func=called)):
            while isinstance(called, ast.Attribute | ast.Call):
                called = called.value if isinstance(called, ast.Attribute) else called.func
            return not (isinstance(called, ast.Name) and called.id in _REPORTING)
        case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store() | ast.Del()):
            return True
        case ast.ClassDef() | ast.FunctionDef() | ast.AsyncFunctionDef():
            return False
    return any(map(_acts, ast.iter_child_nodes(node)))
