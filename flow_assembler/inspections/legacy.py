"""A shipped component that Langflow no longer offers for new flows."""

from flow_assembler.inspections.inspected import BoundVertex
from flow_assembler.model.diagnostics import quote


def inspect(vertex: BoundVertex) -> None:
    entry = vertex.catalog.entry_of(vertex.node.saved_type)
    if entry and entry.component.get("legacy") and vertex.is_stock:
        # Each is written `<category>.<type>`.
        types = [each.rpartition(".")[2] for each in entry.component.get("replacement") or ()]
        names = [found.display_name if (found := vertex.catalog.entry_of(each)) else each for each in types]
        hint = f"Replace it with {' or '.join(map(quote, names))}." if names else "Plan to replace it."
        vertex.report("component-legacy", "is a legacy component, which a later Langflow may drop", hint)
