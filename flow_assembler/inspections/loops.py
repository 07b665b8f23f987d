"""A Loop with nothing to go through, or whose body does not lead back to it."""

from flow_assembler.inspections.inspected import InspectedFlow


def inspect_flow(flow: InspectedFlow) -> None:
    for vertex in flow.vertices.values():
        node = vertex.node
        if node.saved_type not in ("LoopComponent", "Loop") or not (node.is_loop and "item" in node.outputs):
            continue
        if "data" in node.fields and not vertex.is_linked("data"):
            flow.report(
                "loop-without-data",
                vertex,
                f"has nothing to go through, since its input {node.field_label('data')} has no link",
                "Connect a table, or whatever else the Loop should go through.",
                field="data",
                stops_run=vertex.is_stock and flow.schedule.is_on_every_path(node.id),
            )
        if not vertex.is_linked("item"):
            flow.report(
                "loop-not-closed",
                vertex,
                "has no edge that leads back to 'item', so its body never runs and 'done' is empty",
                "Connect the last component of the body to the Loop's Item.",
                field="item",
            )
