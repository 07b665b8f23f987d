"""Lists what a flow uses: component types, models, global variables and packages."""

from collections.abc import Collection, Iterable, Iterator

from flow_assembler.catalog.packages import distribution_of
from flow_assembler.inspections.inspected import BoundVertex, InspectedFlow
from flow_assembler.model.diagnostics import shorten
from flow_assembler.model.records import Needs
from flow_assembler.model.usage import Usage, variable_name

# A usage is stored beside each verdict, so it stays small whatever the flow holds.
_MOST_NAMES = 500


def usage_of(flow: InspectedFlow, needs: Collection[Needs]) -> Usage:
    vertices = flow.vertices.values()
    modules = {module for each in needs for module in each.modules}.union(*(each.facts.modules for each in vertices))
    return Usage(
        components=_listed(vertex.node.saved_type for vertex in vertices),
        models=_listed(name for each in needs for name in each.models),
        variables=_listed(name for each in needs for name in each.variables),
        packages=_listed(map(distribution_of, _listed(modules))),
    )


def variables_of(vertex: BoundVertex) -> Iterator[str | None]:
    binding = vertex.binding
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
    return sorted({shorten(name) for name in set(names) if name})[:_MOST_NAMES]
