"""The parts of a method that every call of it reaches, unless it has failed before."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from flow_assembler.catalog.packages import is_third_party

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Method(NamedTuple):
    owner: str
    name: str


class CertainImport(NamedTuple):
    module: str
    line: int
    method: Method


def certain_imports(kept: list[ast.stmt]) -> tuple[CertainImport, ...]:
    """Of third-party modules. An import in a `try` or under an `if` may well be optional."""
    found: list[CertainImport] = []
    for method, function in _methods(kept):
        if any(isinstance(each, ast.Import | ast.ImportFrom) for each in function.body):
            for statement in _reached(function):
                if isinstance(statement, ast.Import):
                    found += [CertainImport(alias.name, statement.lineno, method) for alias in statement.names]
                elif isinstance(statement, ast.ImportFrom) and statement.module and not statement.level:
                    found.append(CertainImport(statement.module, statement.lineno, method))
    return tuple(each for each in found if is_third_party(each.module))


def certain_nodes(kept: list[ast.stmt]) -> Iterator[tuple[Method, ast.AST]]:
    for method, function in _methods(kept):
        pending: list[ast.AST] = list(_reached(function))
        while pending:
            yield method, (node := pending.pop())
            pending += _always_evaluated(node)


def _methods(kept: list[ast.stmt]) -> Iterator[tuple[Method, _Function]]:
    for owner in kept:
        if isinstance(owner, ast.ClassDef):
            functions = {each.name: each for each in owner.body if isinstance(each, _Function)}
            for name, function in functions.items():
                if not function.decorator_list:  # A decorator may catch the error.
                    yield Method(owner.name, name), function


def _reached(function: _Function) -> Iterator[ast.stmt]:
    if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in ast.walk(function)):
        return
    for statement in function.body:
        yield statement
        if not isinstance(statement, _Function) and any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            return


def _always_evaluated(node: ast.AST) -> list[ast.AST]:
    match node:
        case ast.If() | ast.While() | ast.IfExp() | ast.Assert():
            return [node.test]
        case ast.For() | ast.AsyncFor():
            return [node.iter]
        case ast.With() | ast.AsyncWith():
            return [node.items[0].context_expr]
        case ast.Match():
            return [node.subject]
        case ast.BoolOp():
            return [node.values[0]]
        case ast.Compare():
            return [node.left, node.comparators[0]]
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            return [node.generators[0].iter]
        case ast.Try() | ast.TryStar() | ast.Lambda() | ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return []
    return list(ast.iter_child_nodes(node))
