"""A shipped component that Langflow no longer offers for new flows."""

from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.model.diagnostics import quote


def inspect(flow: InspectedFlow) -> None:
    for vertex in flow.vertices.values():
        entry = flow.catalog.entry_of(vertex.node.saved_type)
        if entry and entry.component.get("legacy") and flow.is_stock(vertex):
            # Each is written `<category>.<type>`.
            types = [each.rpartition(".")[2] for each in entry.component.get("replacement") or ()]
            names = [found.display_name if (found := flow.catalog.entry_of(each)) else each for each in types]
            hint = f"Replace it with {' or '.join(map(quote, names))}." if names else "Plan to replace it."
            flow.report("component-legacy", vertex, "is a legacy component, which a later Langflow may drop", hint)
