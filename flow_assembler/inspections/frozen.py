"""A frozen component that a run's input leads to. Langflow gives later runs the result of the first."""

from flow_assembler.inspections.inspected import InspectedFlow


def inspect_flow(flow: InspectedFlow) -> None:
    frozen = {key: each for key, each in flow.vertices.items() if each.node.frozen and not each.node.is_loop}
    if not frozen:
        return
    asked = flow.schedule.following(key for key, each in flow.vertices.items() if each.type in ("ChatInput", "Webhook"))
    # The editor freezes all that leads to a component, so only the last of those is named.
    earlier = {source for key in frozen for source in flow.schedule.predecessors[key]}
    for key, vertex in frozen.items():
        if key in asked and key not in earlier:
            cause = "is frozen, though it depends on the run's input. Later runs get the result of the first"
            flow.report("frozen-behind-input", vertex, cause, "Select the component in the editor, and click Freeze.")
