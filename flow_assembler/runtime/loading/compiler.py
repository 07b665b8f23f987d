"""Parses, checks and compiles a component's source, once for each SHA-256. None of the source runs here."""

import ast
import threading
from dataclasses import dataclass
from types import CodeType
from typing import NamedTuple

from cachetools import LRUCache, cached
from lfx.custom import annotation_validation, validate
from lfx.field_typing.constants import DEFAULT_IMPORT_STRING

from flow_assembler.model import syntax
from flow_assembler.model.source import Source

FILENAME = syntax.FILENAME
_CACHED_CHARACTERS = 8_000_000
_SMALLEST_CHARGE = 4_000  # Even a tiny source takes some memory once compiled.
_MOVED_IMPORTS = (
    "from langflow import CustomComponent",
    "from langflow.interface.custom.custom_component import CustomComponent",
)
_DEFINITIONS = ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef | ast.Assign | ast.AnnAssign
_LAZY_ANNOTATIONS = ast.parse("from __future__ import annotations").body[0]


class NoComponentClassError(Exception):
    pass


class Origin(NamedTuple):
    """Where tracebacks say that a source stands."""

    filename: str
    lines_before: int


OWN_ORIGIN = Origin(FILENAME, 0)
# lfx puts its default imports in front of each source.
LFX_ORIGIN = Origin("<string>", DEFAULT_IMPORT_STRING.count("\n") + 1)


class Import(NamedTuple):
    module: str
    name: str | None  # None for `import module`.
    alias: str | None
    line: int
    is_relative: bool = False  # lfx ignores the dots, and so do we: `from .json import x` imports `json`.


class Definition(NamedTuple):
    code: CodeType
    # For a class: its statement without the methods' bodies, from which lfx learns the outputs' types.
    outline: ast.ClassDef | None


@dataclass(frozen=True)
class Compiled:
    """The statements that lfx runs. It passes over all other top-level statements, and so do we."""

    size: int
    imports: list[Import]
    definitions: list[Definition]
    component_classes: list[str]
    vector_store_classes: frozenset[str]
    refusals: dict[str, str]  # Why lfx would refuse a class, if that is the one to be built.


def _charge(compiled: Compiled) -> int:
    return min(max(compiled.size, _SMALLEST_CHARGE), _CACHED_CHARACTERS)


def _key(source: Source, origin: Origin = OWN_ORIGIN) -> tuple[str, Origin]:
    return source.sha256, origin


@cached(LRUCache(_CACHED_CHARACTERS, _charge), key=_key, lock=threading.Lock())
def compile_source(source: Source, origin: Origin = OWN_ORIGIN) -> Compiled:
    text = "\n" * origin.lines_before + source.text
    for moved in _MOVED_IMPORTS:
        text = text.replace(moved, "from langflow.custom import CustomComponent")
    tree = syntax.parse(text, origin.filename)
    component_classes = _component_classes(tree)
    annotation_validation.validate_return_annotations(tree)
    vector_stores, refusals = set(), {}
    for name in component_classes:
        try:
            if validate._trusted_vector_store_decorator_alias(tree, name):
                vector_stores.add(name)
        except annotation_validation.UnsafeReturnAnnotationError as error:
            refusals[name] = str(error)
    futures = [node for node in tree.body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    directives = [_LAZY_ANNOTATIONS, *futures]
    definitions = [_compile(node, directives, origin.filename) for node in tree.body if isinstance(node, _DEFINITIONS)]
    return Compiled(len(text), imports_of(tree), definitions, component_classes, frozenset(vector_stores), refusals)


def imports_of(tree: ast.Module) -> list[Import]:
    imports = []
    for node in tree.body:
        if isinstance(node, ast.Import):
            imports += [Import(alias.name, None, alias.asname, node.lineno) for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module and node.module != "__future__":
            imports += [Import(node.module, each.name, each.asname, node.lineno, node.level > 0) for each in node.names]
    return imports


def _component_classes(tree: ast.Module) -> list[str]:
    """The classes that lfx would take for components, which it judges by their bases' names alone."""
    found: list[str] = []
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            bases = [base.id for base in node.bases if isinstance(base, ast.Name)]
            if any("Component" in base or "LC" in base or base in found for base in bases):
                found.append(node.name)
    if not found:
        raise NoComponentClassError
    return found


def _compile(node: ast.stmt, directives: list[ast.stmt], filename: str) -> Definition:
    code = compile(ast.Module([*directives, node], []), filename, "exec", dont_inherit=True)
    if not isinstance(node, ast.ClassDef):
        return Definition(code, None)
    # A syntax tree is many times the size of its bytecode.
    node.body = [part for part in node.body if not isinstance(part, ast.Assign | ast.AnnAssign | ast.Expr)]
    for part in node.body:
        if isinstance(part, ast.FunctionDef | ast.AsyncFunctionDef):
            part.body = []
    return Definition(code, node)
