"""Builds a fresh class in fresh globals for each vertex, so that no state passes between flows or tenants."""

import ast
import copy
import threading
from functools import lru_cache
from types import ModuleType
from typing import Any

from cachetools import LRUCache, cached
from langchain_core.vectorstores import VectorStore
from lfx.custom import annotation_validation, validate

from flow_assembler.model.source import Source
from flow_assembler.runtime.compiler import Compiled, Import, compile_source
from flow_assembler.runtime.imports import run_imports
from flow_assembler.runtime.releases import storage_replacement

# lfx runs components in a copy of this module's globals, and saved code has come to rely on the names there.
_LFX_GLOBALS = dict(vars(validate))


def build_class(source: Source, preferred_name: str | None) -> type:
    if installed := installed_replacement(source):
        return _private_subclass(installed)
    return define_class(compile_source(source), preferred_name)


def define_class(compiled: Compiled, preferred_name: str | None) -> type:
    name = preferred_name if preferred_name in compiled.component_classes else compiled.component_classes[0]
    chosen = next(each for each in compiled.definitions if each.outline and each.outline.name == name)

    scope, inherited = prepare(compiled, compiled.imports)
    # lfx defines the class once more after everything else. That shows only if something follows it.
    for definition in compiled.definitions[:-1] if chosen is compiled.definitions[-1] else compiled.definitions:
        exec(definition.code, scope)
    earlier_classes = frozenset(id(value) for value in scope.values() if issubclass(type(value), type))
    exec(chosen.code, scope)

    _share_modules(scope)
    known = {"globalns": scope, "preexisting_class_ids": earlier_classes, "trusted_method_returns": inherited}
    _register_returns(scope[name], chosen.outline, compiled, known)
    built: type = scope[name]
    return built


def prepare(compiled: Compiled, imports: list[Import]) -> tuple[dict[str, Any], Any]:
    """Fresh globals with these imports, and the return types that the classes inherit. None of the source runs."""
    scope = dict(_LFX_GLOBALS)
    run_imports(imports, scope)
    outlines = ast.Module([each.outline for each in compiled.definitions if each.outline], [])
    return scope, _inherited_returns(*validate._trusted_imported_bases(outlines, scope))


@cached(LRUCache(4096), key=lambda source: source.sha256, lock=threading.Lock())
def installed_replacement(source: Source) -> type | None:
    """The class that lfx runs in place of an old Knowledge or Memory source."""
    return storage_replacement(source.text)


def _private_subclass(installed: type) -> type:
    namespace: dict[str, Any] = {"__module__": installed.__module__, "__doc__": installed.__doc__}
    for owner in reversed(installed.__mro__):
        for name in vars(owner):
            if not name.startswith("__") and isinstance(value := getattr(installed, name, None), list | dict | set):
                namespace[name] = copy.deepcopy(value)
    return type(installed.__name__, (installed,), namespace)


@lru_cache(maxsize=256)
def _inherited_returns(*bases: type) -> Any:
    return annotation_validation.snapshot_trusted_class_method_returns(list(bases))


def _share_modules(scope: dict[str, Any]) -> None:
    """Type hints such as `pd.DataFrame` are looked up in the module that the class claims as its own."""
    shared = vars(validate)
    for name, value in scope.items():
        if type(value) is ModuleType and name not in _LFX_GLOBALS:
            shared[name] = value


def _register_returns(built: type, outline: Any, compiled: Compiled, known: dict[str, Any]) -> None:
    """Tells lfx the methods' return types, which it otherwise refuses to work out for a class with no file."""
    register = annotation_validation.register_compiled_class_method_returns
    for _, other in compiled.definitions:
        if other and other is not outline and not other.decorator_list:
            base = known["globalns"].get(other.name)
            if type(base) is type and base in getattr(built, "__mro__", ())[1:] and base.__module__ == built.__module__:
                register(base, other, allow_preexisting_class=True, infer_decorated_methods=False, **known)
    is_store = outline.name in compiled.vector_store_classes
    register(built, outline, trusted_vector_store_applied=is_store, trusted_vector_store_output=VectorStore, **known)
