"""Where lfx, its bundles and the operator keep component source. Nothing here imports them."""

import ast
import os
import symtable
from collections.abc import Iterator
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

import orjson

from flow_assembler.settings import Settings

_BUNDLE_GROUPS = ("langflow.extensions", "lfx.bundles")
_DEFAULT_SEED_DIR = "/opt/langflow/bundles"


def lfx_data(path: str) -> Any:
    return orjson.loads(_lfx_file(path))


def lfx_constants(path: str, *names: str) -> list[Any]:
    """The values of a module's `name: ... = <literal>`, in which `frozenset({...})` counts as a set."""
    values = {
        statement.target.id: statement.value
        for statement in ast.parse(_lfx_file(path)).body
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name)
    }
    return [ast.literal_eval(_WithoutCalls().visit(cast(ast.expr, values[name]))) for name in names]


class _WithoutCalls(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> ast.expr:
        return node.args[0]


def lfx_globals(path: str) -> frozenset[str]:
    """The names that a module defines."""
    return _names_defined(_lfx_file(path).decode())


def lfx_default_imports() -> frozenset[str]:
    """The names that the imports in front of each component's source bind. lfx keeps those imports as text."""
    names: frozenset[str] = frozenset()
    for statement in ast.parse(_lfx_file("field_typing/constants.py")).body:
        match statement:
            case ast.Assign([ast.Name(target)], ast.Constant(str(text))) if target.endswith("_IMPORT_STRING"):
                if target != "LANGCHAIN_IMPORT_STRING" or find_spec("langchain"):
                    names |= _names_defined(text)
    return names


def moved_package(bundle: str) -> str:
    """What lfx keeps in the place of components that have moved to this bundle. It names the package to install."""
    folder = _package_folders("lfx")[0]
    paths = (path for path in folder.glob("components/*/__init__.py") if path.parent.name.lower() == bundle)
    return "".join(path.read_text(encoding="utf-8") for path in paths)


def bundle_files() -> list[Path]:
    packages = {point.module for group in _BUNDLE_GROUPS for point in entry_points(group=group)}
    return list(_python_files([folder for package in sorted(packages) for folder in _package_folders(package)]))


def operator_files(settings: Settings) -> list[Path]:
    """Trusted source that no package version accounts for."""
    folders = os.environ.get("LANGFLOW_SEED_DIR", _DEFAULT_SEED_DIR).split(os.pathsep)
    if settings.components_path and settings.allow_components_paths_override:
        folders += map(str.strip, settings.components_path.replace(",", os.pathsep).split(os.pathsep))
    return list(_python_files([Path(folder).expanduser() for folder in folders if folder]))


def _names_defined(text: str) -> frozenset[str]:
    symbols = symtable.symtable(text, "", "exec").get_symbols()
    return frozenset(each.get_name() for each in symbols if each.is_assigned() or each.is_imported())


def _lfx_file(path: str) -> bytes:
    return (_package_folders("lfx")[0] / path).read_bytes()


def _package_folders(module: str) -> list[Path]:
    spec = find_spec(module.partition(".")[0])
    return [Path(folder) for folder in (spec.submodule_search_locations or [] if spec else [])]


def _python_files(folders: list[Path]) -> Iterator[Path]:
    for folder in folders:
        yield from sorted(path for path in folder.rglob("*.py") if path.name != "__init__.py" and path.is_file())
