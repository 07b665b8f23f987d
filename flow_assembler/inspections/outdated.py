"""A component of Langflow's whose saved code is not the installed one. A flow goes on running its saved code."""

import re

from flow_assembler.catalog.packages import bundle_distribution
from flow_assembler.flows.reading import at
from flow_assembler.inspections.changes import breaking_changes, dropped_edges
from flow_assembler.inspections.inspected import BoundVertex, InspectedVertex
from flow_assembler.model.diagnostics import quote
from flow_assembler.model.source import Source
from flow_assembler.pipeline.policy import BLANK_TYPE

_MOST_CHANGES = 4
_LANGFLOWS_MODULE = re.compile(r"(lfx|langflow)(_\w+)?\.components\.")


def inspect(vertex: BoundVertex) -> None:
    if is_outdated(vertex):
        _report_outdated(vertex)
    elif _installed_sources(vertex) == []:
        _report_absent(vertex)


def is_outdated(vertex: InspectedVertex) -> bool:
    installed = _installed_sources(vertex)
    return bool(installed and vertex.source not in installed)


def _installed_sources(vertex: InspectedVertex) -> list[Source] | None:
    """None for an author's own component."""
    if vertex.source is None or vertex.draft.is_replaced or vertex.node.saved_type == BLANK_TYPE:
        return None
    if entry := vertex.catalog.entry_of(vertex.node.saved_type):
        return [entry.source]
    # The bundles' files are read only now.
    slot = _bundle_slot(vertex)
    return vertex.catalog.sources_of(slot or vertex.type) if slot or _came_with_langflow(vertex) else None


def _bundle_slot(vertex: InspectedVertex) -> str | None:
    """lfx's table of moves knows most components only by their class, which their saved type does not name."""
    if vertex.type.startswith("ext:"):
        return vertex.type
    classes = [each.name for each in vertex.facts.classes if (each.type_name or each.name) == vertex.type]
    return next((slots[0] for name in classes if len(slots := vertex.catalog.migrations.get(name, [])) == 1), None)


def _came_with_langflow(vertex: InspectedVertex) -> bool:
    component = vertex.node.component
    module = at(component, "metadata", "module")
    is_marked = _LANGFLOWS_MODULE.match(module) if isinstance(module, str) else component.get("lf_version")
    return bool(is_marked) and vertex.node.is_marked_unedited


def _report_absent(vertex: BoundVertex) -> None:
    if slot := _bundle_slot(vertex):
        bundle = slot.split(":")[1]
        cause = f"comes from the bundle {quote(bundle)}, which is not installed, so it cannot be updated"
        package = bundle_distribution(bundle)
        hint = f"Install {quote(package)} in Langflow and where the worker runs." if package else None
    else:
        cause, hint = f"is of the type {quote(vertex.type)}, which this Langflow lacks, so it cannot be updated", None
    vertex.report("component-not-installed", cause, hint or "It runs its saved code. Plan to replace it.")


def _report_outdated(vertex: BoundVertex) -> None:
    node, entry = vertex.node, vertex.catalog.entry_of(vertex.node.saved_type)
    is_edited = node.is_edited
    name = quote(entry.name if entry else vertex.type)
    cause = f"holds {'edited code, not that of' if is_edited else 'other code than'} the installed {name}"
    update = "Update it in the editor" + (", which discards the edits" if is_edited else "")
    linked = vertex.context.incoming
    if entry and (changes := breaking_changes(node, entry.component) or dropped_edges(node, entry.component, linked)):
        described = "; ".join(change.text for change in changes[:_MOST_CHANGES])
        more = f"; and differs in {len(changes) - _MOST_CHANGES} more" if len(changes) > _MOST_CHANGES else ""
        hint = f"{update}, then check its edges and fields and try the flow."
        vertex.report("component-update-breaks", f"{cause}, which {described}{more}", hint, field=changes[0].name)
    else:
        assurance = "Its inputs and outputs still fit." if entry else "The editor shows whether its edges still fit."
        vertex.report("component-outdated", cause, f"{update}. {assurance}", field="code")
