"""Runs a component's imports as lfx does: under the present names of modules that have moved."""

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from lfx.custom import validate
from lfx.field_typing.constants import DEFAULT_IMPORT_STRING

from flow_assembler.runtime.loading.compiler import Import, imports_of

_MOVED_PACKAGES = {"langflow": "lfx", "langchain": "langchain_classic"}
_SERVERS_ROUTES = "langflow.api.router"


class NameGoneError(ImportError):
    """The module, which is its `name`, is there and lacks what is imported from it."""


class ImportFailedError(Exception):
    """Gives the line to the error that caused it, since no frame of the component's code is on the stack."""

    def __init__(self, line: int) -> None:
        self.line = line
        self.imports: list[Import] = []  # All of the source's, of which more may fail.


def run_imports(imports: list[Import], scope: dict[str, Any]) -> None:
    # lfx runs plain imports first, so a default name wins over them, and a `from` import over both.
    try:
        _bind((each for each in imports if each.name is None), scope)
        scope.update(default_names())
        _bind((each for each in imports if each.name is not None), scope)
    except ImportFailedError as error:
        error.imports = imports
        raise


def failures(imports: list[Import]) -> Iterator[ImportFailedError]:
    for statement in imports:
        try:
            _bind([statement], {})
        except ImportFailedError as error:
            yield error


@cache
def default_names() -> dict[str, Any]:
    """What every component may use without importing it."""
    scope: dict[str, Any] = {}
    _bind(imports_of(ast.parse(DEFAULT_IMPORT_STRING)), scope)
    return scope


def resolve(statement: Import) -> tuple[str, Any]:
    """The name that the import binds, and its value."""
    module, is_holder = _locate(statement.module, statement.name)
    if sys.modules.get(module.__name__, module) is not module:  # Langflow has reloaded an extension.
        _locate.cache_clear()
        module, is_holder = _locate(statement.module, statement.name)
    if statement.name:
        return statement.alias or statement.name, getattr(module, statement.name) if is_holder else module
    if statement.alias:
        return statement.alias, module
    package = statement.module.partition(".")[0]
    return package, sys.modules.get(package, module)


def _bind(imports: Iterable[Import], scope: dict[str, Any]) -> None:
    for statement in imports:
        try:
            name, value = resolve(statement)
        except Exception as error:
            if not (sys.platform == "win32" and statement.name is None and isinstance(error, ModuleNotFoundError)):
                raise ImportFailedError(statement.line) from error
            # On Windows, lfx lets a missing module fail only when it is used.
            name = statement.alias or statement.module.partition(".")[0]
            value = validate._MissingModulePlaceholder(statement.module)
        scope[name] = value


@lru_cache(maxsize=4096)
def _locate(module: str, name: str | None) -> tuple[ModuleType, bool]:
    """The module that holds the name, or else the module that is meant. Failed searches are slow, so it is kept."""
    package, dot, rest = module.partition(".")
    moved = f"{_MOVED_PACKAGES[package]}.{rest}" if dot and package in _MOVED_PACKAGES else None
    try:
        return _find(module, name)
    except ImportError as error:
        # LangChain kept some modules and moved their contents, so there a missing name counts too.
        if moved is None or not (isinstance(error, ModuleNotFoundError) or package == "langchain"):
            raise
        try:
            return _find(moved, name)
        except ModuleNotFoundError as second:
            # If the new home lacks the module too, the name that the author wrote is the one to report.
            raise error if f"{moved}.".startswith(f"{second.name}.") and package == "langflow" else second from None


def _find(module_name: str, name: str | None) -> tuple[ModuleType, bool]:
    module = _import(module_name)
    if name is None or hasattr(module, name):
        return module, name is not None
    try:
        return _import(f"{module_name}.{name}"), False
    except ModuleNotFoundError as error:
        if error.name != f"{module_name}.{name}":
            raise
    raise NameGoneError(f"cannot import name {name!r} from {module_name!r}", name=module_name)


def _import(module: str) -> ModuleType:
    """Some of Langflow's modules import each other in a circle, which works only in the order that its server takes."""
    try:
        return import_module(module)
    except (ImportError, AttributeError) as error:
        is_langflows = module.partition(".")[0] in ("langflow", "lfx") and find_spec("langflow")
        if not (is_langflows and "circular import" in str(error)):
            raise
    import_module(_SERVERS_ROUTES)
    return import_module(module)
