"""Lists what a flow uses: component types, models, global variables and packages."""

from collections.abc import Iterable, Iterator

from flow_assembler.catalog.packages import distribution_of
from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.inspections.models import chosen_models
from flow_assembler.model.diagnostics import shorten
from flow_assembler.model.usage import Usage, variable_name
from flow_assembler.pipeline.vertices import VertexDraft

# A usage is stored beside each verdict, so it stays small whatever the flow holds.
_MOST_NAMES = 500


def usage_of(flow: InspectedFlow) -> Usage:
    vertices = flow.vertices.values()
    models = [model for vertex in vertices for model in chosen_models(flow, vertex)]
    modules = {module for facts in flow.sources.values() for module in facts.modules}
    modules.update(model.module for model in models if model.module)
    return Usage(
        components=_listed(vertex.node.saved_type for vertex in vertices),
        models=_listed(model.name for model in models),
        variables=_listed(name for vertex in vertices for name in _variables(flow, vertex)),
        packages=_listed(map(distribution_of, _listed(modules))),
    )


def _variables(flow: InspectedFlow, vertex: VertexDraft) -> Iterator[str | None]:
    binding = flow.bindings[vertex.node.id]
    for name in binding.load_from_db_fields:
        if name in vertex.node.fields:
            yield variable_name(vertex.node.fields[name])
            continue
        table = name.removeprefix("table:")
        for column in binding.params[f"{table}_load_from_db_columns"].get("value", ()):
            for row in binding.params.get(table, {}).get("value", ()):
                if isinstance(column, str):
                    yield variable_name({"load_from_db": True, "value": row.get(column)})


def _listed(names: Iterable[str | None]) -> list[str]:
    return sorted({shorten(name) for name in names if name})[:_MOST_NAMES]
