"""A package that is imported only once the component runs, and is not installed."""

from collections.abc import Iterator
from typing import NamedTuple

from flow_assembler.catalog.packages import distribution_of, is_installed
from flow_assembler.inspections.class_taken import class_taken
from flow_assembler.inspections.inspected import BoundVertex
from flow_assembler.model.diagnostics import quote


class RunImport(NamedTuple):
    module: str
    field: str
    is_needed: bool  # By every run.
    line: int | None = None
    provider: str | None = None


def inspect(vertex: BoundVertex) -> None:
    reported = set()
    for module, field, is_needed, line, provider in run_imports(vertex):
        if (package := module.partition(".")[0]) in reported or is_installed(package):
            continue
        reported.add(package)
        if provider:
            cause = f"uses a model of {quote(provider)}, whose module {quote(module)} is not installed"
        else:
            cause = f"imports the module {quote(module)} at line {line} of its code, which is not installed"
        remedy = "Choose a model of another provider" if provider else "Do without it"
        hint = f"{remedy}, or {_install(module)}"
        vertex.report("run-needs-package", cause, hint, field=field, line=line, stops_run=is_needed)


def run_imports(vertex: BoundVertex) -> Iterator[RunImport]:
    """For the chosen models, and in the outputs' methods."""
    for model in vertex.models:
        is_overridden = vertex.is_linked("provider") or vertex.value("provider")
        is_overridden = is_overridden or "provider" in vertex.binding.load_from_db_fields
        if model.module and not is_overridden:
            is_required = vertex.is_stock and bool(vertex.node.fields[model.field].get("required"))
            is_needed = is_required and vertex.is_called()
            yield RunImport(model.module, model.field, is_needed, provider=model.provider)
    for module, line, method in vertex.facts.method_imports:
        taken = class_taken(vertex)
        is_output = any(outputs[-1].get("method") == method.name for outputs in vertex.node.outputs.values())
        if is_output and taken and taken.name == method.owner:
            yield RunImport(module, "code", vertex.is_called(method.name), line)


def _install(module: str) -> str:
    return f"have {quote(distribution_of(module))} installed where flows run and where the worker runs."
