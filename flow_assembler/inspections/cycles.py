"""A cycle in which every component waits for another. Only a Loop starts before all its inputs are there."""

from collections import defaultdict

from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.model.diagnostics import listing
from flow_assembler.pipeline.maps import cycle_leaders


def inspect_flow(flow: InspectedFlow) -> None:
    if not flow.has_cycle:
        return
    schedule = flow.schedule
    # If every vertex has a predecessor, lfx picks one and starts it. A lost edge may have been the one to make it so.
    if all(schedule.predecessors.values()) or not flow.edges.are_all_typed:
        return
    waiting = {
        vertex_id: [] if flow.vertices[vertex_id].node.is_loop else sources
        for vertex_id, sources in schedule.predecessors.items()
    }
    cycles = defaultdict(list)
    leaders = cycle_leaders(waiting)
    for vertex_id, vertex in flow.vertices.items():
        # A branch that is switched off no longer counts as a predecessor, which may free the cycle.
        if vertex_id in leaders and vertex_id not in schedule.behind_earlier_branch:
            cycles[leaders[vertex_id]].append(vertex)
    for first, *others in cycles.values():
        awaited = listing([vertex.node.label for vertex in others]) if others else "itself"
        flow.report(
            "cycle-never-starts",
            first,
            f"is on a cycle with {awaited} in which each waits for another, so none of them runs",
            "Delete an edge of the cycle, or repeat these steps with a Loop component.",
        )
