"""Tells lfx the return types of a class's methods, which it otherwise refuses to work out for a class with no file."""

import ast
import operator
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, ref

from langchain_core.vectorstores import VectorStore
from lfx.custom import annotation_validation as lfx_returns

from flow_assembler.runtime.loading.compiler import Compiled


class _Resolved(NamedTuple):
    """What lfx made of a class's annotations, while their names had these values."""

    names: tuple[str, ...]
    values: list[object]
    returns: Any


_resolved = WeakKeyDictionary[ast.ClassDef, _Resolved]()


@dataclass(frozen=True)
class Surroundings:
    scope: dict[str, Any]
    imported: dict[str, Any]  # The scope before any of the source ran.
    earlier_classes: frozenset[int]
    plain_classes: dict[ast.ClassDef, type]  # The source's classes that no decorator or metaclass had a hand in.
    inherited: Any

    def register(self, built: type, outline: ast.ClassDef, **options: Any) -> None:
        lfx_returns.register_compiled_class_method_returns(
            built,
            outline,
            globalns=self.scope,
            preexisting_class_ids=self.earlier_classes,
            trusted_method_returns=self.inherited,
            **options,
        )


def register_returns(built: type, outline: ast.ClassDef, compiled: Compiled, around: Surroundings) -> None:
    for other, base in around.plain_classes.items():
        if base in getattr(built, "__mro__", ())[1:]:
            around.register(base, other, allow_preexisting_class=True, infer_decorated_methods=False)
    known = _resolved.get(outline)
    if known and all(map(operator.is_, map(around.scope.get, known.names), known.values)):
        _register_again(built, outline, known, around)
        return
    is_store = outline.name in compiled.vector_store_classes
    around.register(built, outline, trusted_vector_store_applied=is_store, trusted_vector_store_output=VectorStore)
    _remember(built, outline, around)


def _remember(built: type, outline: ast.ClassDef, around: Surroundings) -> None:
    """Only annotations made of imported names, so that nothing that the source creates reaches another vertex."""
    annotations = filter(None, (getattr(method, "returns", None) for method in outline.body))
    parts = [part for annotation in annotations for part in ast.walk(annotation)]
    if any(isinstance(part, ast.Constant) and isinstance(part.value, str) for part in parts):
        return  # The text may hold more names.
    names = tuple({part.id for part in parts if isinstance(part, ast.Name)})
    if all(around.scope.get(name) is around.imported.get(name) for name in names):
        _, returns, _ = lfx_returns._COMPILED_CLASS_METHOD_RETURNS[id(built)]
        _resolved[outline] = _Resolved(names, [around.scope.get(name) for name in names], returns)


def _register_again(built: type, outline: ast.ClassDef, known: _Resolved, around: Surroundings) -> None:
    lfx_returns._validate_compiled_class_identity(
        built, outline, around.scope, around.earlier_classes, allow_preexisting_class=False
    )
    alive = ref(built, partial(lfx_returns._remove_compiled_class_sidecar, id(built)))
    lfx_returns._COMPILED_CLASS_METHOD_RETURNS[id(built)] = (alive, known.returns, MappingProxyType(around.inherited))
