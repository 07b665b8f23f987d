"""Joins the vertices' needs into what a flow refers to, and what it uses."""

from collections.abc import Collection, Iterable, Mapping

from flow_assembler.catalog.packages import distribution_of
from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.inspections.needs import reference_at
from flow_assembler.model.diagnostics import shorten
from flow_assembler.model.graph import Json
from flow_assembler.model.records import Needs
from flow_assembler.model.references import MOST_LISTED, NamedReference, Reference, References
from flow_assembler.model.usage import Usage

_LONGEST_NAME = 1024
# A usage is stored beside each verdict, so it stays small whatever the flow holds.
_MOST_NAMES = 500


def references_of(flow: InspectedFlow, needs: Mapping[str, Needs]) -> References:
    """The flow's diagnostics hold the dry run's faults already."""
    doubts = {(found.vertex_id, found.field) for found in flow.diagnostics if found.code == "required-input-missing"}
    doubts |= {(found.vertex_id, None) for found in flow.diagnostics if found.code == "dry-run-failed"}
    items: list[Reference] = []
    for key, own in needs.items():
        is_spared = own.references and not flow.schedule.reaches(key, "built")
        items += [each.model_copy(update=_spared(each)) for each in own.references] if is_spared else own.references
        for name, label in own.empty_fields.items() if doubts else ():
            if doubts & {(key, name), (key, None)}:
                where = reference_at(flow.vertices[key].node, name, label, needed=False)
                items.append(NamedReference(kind="empty-field", **where))
        items += own.imports
    items = [each for each in items if len(each.name) <= _LONGEST_NAME]
    ends = [key for key, vertex in flow.vertices.items() if vertex.draft.is_input or vertex.draft.is_output]
    return References(items=sorted(items, key=lambda each: not each.needed)[:MOST_LISTED], ends=ends[:MOST_LISTED])


def _spared(reference: Reference) -> Json:
    return {name: False for name in ("needed", "always_read", "always_run") if name in vars(reference)}


def usage_of(flow: InspectedFlow, needs: Collection[Needs]) -> Usage:
    vertices = flow.vertices.values()
    modules = {module for each in needs for module in each.modules}.union(*(each.facts.modules for each in vertices))
    return Usage(
        components=_listed(vertex.node.saved_type for vertex in vertices),
        models=_listed(name for each in needs for name in each.models),
        variables=_listed(name for each in needs for name in each.variables),
        packages=_listed(map(distribution_of, _listed(modules))),
    )


def _listed(names: Iterable[str | None]) -> list[str]:
    return sorted({shorten(name) for name in set(names) if name})[:_MOST_NAMES]
