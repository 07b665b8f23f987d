"""A package that is imported only once the component runs, and is not installed."""

from flow_assembler.catalog.packages import distribution_of, is_installed
from flow_assembler.inspections.class_taken import class_taken
from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.inspections.models import chosen_models
from flow_assembler.model.diagnostics import quote
from flow_assembler.pipeline.vertices import VertexDraft


def inspect(flow: InspectedFlow) -> None:
    for vertex in flow.vertices.values():
        _inspect_models(flow, vertex)
        _inspect_imports(flow, vertex)


def _inspect_models(flow: InspectedFlow, vertex: VertexDraft) -> None:
    for model in chosen_models(flow, vertex):
        is_overridden = flow.is_linked(vertex, "provider") or flow.value(vertex, "provider")
        is_overridden = is_overridden or "provider" in flow.bindings[vertex.node.id].load_from_db_fields
        if model.module and not is_overridden and not is_installed(model.module):
            is_needed = flow.is_stock(vertex) and bool(vertex.node.fields[model.field].get("required"))
            flow.report(
                "run-needs-package",
                vertex,
                f"uses a model of {quote(model.provider)}, whose module {quote(model.module)} is not installed",
                f"Choose a model of another provider, or {_install(model.module)}",
                field=model.field,
                stops_run=is_needed and flow.schedule.always_calls(vertex),
            )


def _inspect_imports(flow: InspectedFlow, vertex: VertexDraft) -> None:
    reported = set()
    for module, line, method in flow.facts(vertex).missing_imports:
        package, taken = module.partition(".")[0], class_taken(flow, vertex)
        is_output = any(outputs[-1].get("method") == method.name for outputs in vertex.node.outputs.values())
        if is_output and taken and taken.name == method.owner and package not in reported:
            reported.add(package)
            flow.report(
                "run-needs-package",
                vertex,
                f"imports the module {quote(module)} at line {line} of its code, which is not installed",
                f"Do without it, or {_install(module)}",
                field="code",
                line=line,
                stops_run=flow.schedule.always_calls(vertex, method.name),
            )


def _install(module: str) -> str:
    return f"have {quote(distribution_of(module))} installed where flows run and where the worker runs."
