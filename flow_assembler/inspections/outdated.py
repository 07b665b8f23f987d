"""A shipped component whose saved code is not the installed one. A flow goes on running its saved code."""

from flow_assembler.inspections.changes import breaking_changes
from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.model.diagnostics import quote
from flow_assembler.pipeline.policy import BLANK_TYPE
from flow_assembler.pipeline.vertices import VertexDraft

_MOST_CHANGES = 4


def inspect(flow: InspectedFlow) -> None:
    for vertex in flow.vertices.values():
        if is_outdated(flow, vertex):
            _report(flow, vertex)


def is_outdated(flow: InspectedFlow, vertex: VertexDraft) -> bool:
    if vertex.source is None or vertex.is_replaced or vertex.node.saved_type == BLANK_TYPE:
        return False
    if entry := flow.catalog.entry_of(vertex.node.saved_type):
        return entry.source != vertex.source
    # A bundle's component. Its files are read only now, and show no inputs or outputs.
    installed = flow.catalog.sources_of(vertex.type) if vertex.type.startswith("ext:") else []
    return bool(installed) and vertex.source not in installed


def _report(flow: InspectedFlow, vertex: VertexDraft) -> None:
    node, entry = vertex.node, flow.catalog.entry_of(vertex.node.saved_type)
    is_edited = node.component.get("edited")
    name = quote(entry.name if entry else vertex.type)
    cause = f"holds {'edited code, not that of' if is_edited else 'other code than'} the installed {name}"
    update = "Update it in the editor" + (", which discards the edits" if is_edited else "")
    if entry and (changes := breaking_changes(node, entry.component)):
        described = "; ".join(change.text for change in changes[:_MOST_CHANGES])
        more = f"; and differs in {len(changes) - _MOST_CHANGES} more" if len(changes) > _MOST_CHANGES else ""
        hint = f"{update}, then check its edges and fields and try the flow."
        flow.report("component-update-breaks", vertex, f"{cause}, which {described}{more}", hint, field=changes[0].name)
    else:
        assurance = "Its inputs and outputs still fit." if entry else "The editor shows whether its edges still fit."
        flow.report("component-outdated", vertex, cause, f"{update}. {assurance}", field="code")
