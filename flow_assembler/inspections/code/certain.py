"""The parts of a method that every call of it reaches, unless it has failed before."""

import ast
from collections.abc import Iterator
from typing import NamedTuple

from flow_assembler.catalog.packages import comes_with_lfx, is_third_party

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Method(NamedTuple):
    owner: str
    name: str


class CertainImport(NamedTuple):
    module: str
    line: int
    method: Method


def method_imports(kept: list[ast.stmt]) -> Iterator[CertainImport]:
    """Of packages besides lfx and what it requires. An import in a `try` or under an `if` may well be optional."""
    for method, function in _methods(kept):
        imports = [
            CertainImport(module, statement.lineno, method)
            for statement in function.body
            for module in _modules_of(statement)
            if is_third_party(module) and not comes_with_lfx(module.partition(".")[0])
        ]
        if imports:  # Only now, since it walks the whole method.
            reached = {statement.lineno for statement in _reached(function)}
            yield from (each for each in imports if each.line in reached)


def _modules_of(statement: ast.stmt) -> list[str]:
    match statement:
        case ast.Import(aliases):
            return [alias.name for alias in aliases]
        case ast.ImportFrom(str(module), _, 0):
            return [module]
    return []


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
