"""Builds a fresh class in fresh globals for each vertex, so that no state passes between flows or tenants."""

import ast
import copy
import threading
from collections.abc import Iterable
from functools import cache, lru_cache
from types import ModuleType
from typing import Any

from cachetools import LRUCache, cached
from lfx.custom import annotation_validation, validate

from flow_assembler.catalog.installation import lfx_globals
from flow_assembler.model.source import Source
from flow_assembler.runtime.loading import class_code  # noqa: F401  Installs its shortcut.
from flow_assembler.runtime.loading.compiler import Compiled, Import, compile_source
from flow_assembler.runtime.loading.imports import default_names, run_imports
from flow_assembler.runtime.loading.return_types import Surroundings, register_returns
from flow_assembler.runtime.releases import storage_replacement

# lfx runs components in a copy of this module's globals, and saved code has come to rely on the names there.
_OWN_NAMES = lfx_globals("custom/validate.py")
_LFX_GLOBALS = {name: value for name, value in vars(validate).items() if name in _OWN_NAMES or name.startswith("__")}


def build_class(source: Source, preferred_name: str | None, *, for_run: bool = False, is_shipped: bool = False) -> type:
    if installed := installed_replacement(source):
        return _private_subclass(installed)
    return define_class(compile_source(source), preferred_name, for_run=for_run, is_shipped=is_shipped)


def define_class(compiled: Compiled, preferred_name: str | None, *, for_run: bool, is_shipped: bool) -> type:
    """For a run, all is as in lfx: the source sees the modules that earlier sources imported in this process.

    For a verdict it does not, since a verdict may depend on nothing that ran before.
    """
    name = preferred_name if preferred_name in compiled.component_classes else compiled.component_classes[0]
    if refusal := compiled.refusals.get(name):
        raise annotation_validation.UnsafeReturnAnnotationError(refusal)
    chosen = next(each for each in compiled.definitions if each.outline and each.outline.name == name)

    scope, inherited = prepare(compiled, compiled.imports, vars(validate) if for_run else _LFX_GLOBALS)
    imported = dict(scope)
    # lfx defines the class once more after everything else. If nothing follows it, a verdict can do with once.
    # So can a run of lfx's own source, whose class statements have no other effect.
    is_once = (is_shipped or not for_run) and chosen is compiled.definitions[-1]
    plain_classes = {}
    for code, outline in compiled.definitions[:-1] if is_once else compiled.definitions:
        is_plain = outline and validate._has_static_type_metaclass_bases(outline, scope)
        exec(code, scope)
        if outline and is_plain:
            plain_classes[outline] = scope[outline.name]
    earlier_classes = _classes_among(scope)
    exec(chosen.code, scope)

    _share_modules(scope)
    built: type = scope[name]
    assert chosen.outline
    around = Surroundings(scope, imported, earlier_classes, plain_classes, inherited)
    register_returns(built, chosen.outline, compiled, around)
    return built


def prepare(
    compiled: Compiled, imports: list[Import], given: dict[str, Any] = _LFX_GLOBALS
) -> tuple[dict[str, Any], Any]:
    """Fresh globals with these imports, and the return types that the classes inherit. None of the source runs."""
    scope = given.copy()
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


def _classes_among(scope: dict[str, Any]) -> frozenset[int]:
    """Their ids. Most names are the same in every scope."""
    usual, usual_classes = _usual_names()
    return usual_classes.union(_class_ids(value for name, value in scope.items() if usual.get(name) is not value))


@cache
def _usual_names() -> tuple[dict[str, Any], frozenset[int]]:
    names = _LFX_GLOBALS | default_names()
    return names, frozenset(_class_ids(names.values()))


def _class_ids(values: Iterable[object]) -> list[int]:
    return [id(value) for value in values if issubclass(type(value), type)]


@lru_cache(maxsize=256)
def _inherited_returns(*bases: type) -> Any:
    return annotation_validation.snapshot_trusted_class_method_returns(list(bases))


def _share_modules(scope: dict[str, Any]) -> None:
    """As lfx does, for later sources and for type hints such as `pd.DataFrame`. But its own names stay intact."""
    shared = vars(validate)
    for name, value in scope.items():
        if issubclass(type(value), ModuleType) and name not in _LFX_GLOBALS:
            shared[name] = value
