"""A run that ends well, and gives its caller no answer."""

from flow_assembler.inspections.inspected import InspectedFlow, InspectedVertex


def inspect_flow(flow: InspectedFlow) -> None:
    # A faulty edge may be the one that leads to the output.
    if not flow.edges.are_all_typed:
        return
    outputs = [vertex for vertex in flow.vertices.values() if vertex.draft.is_output]
    if not outputs:
        _inspect_flow_without_output(flow)
    elif (start := flow.schedule.start) and not any(each.node.id in flow.schedule.in_run for each in outputs):
        vertex = flow.vertices[start]
        if vertex.type == "Webhook" and any(each.type == "ChatInput" for each in flow.vertices.values()):
            hint = "A run starts from the Webhook, and not from Chat Input. Move one of the two into a flow of its own."
        else:
            hint = "Draw the edge that is missing between the two."
        cause = f"starts each run, and no edges lead from it to {outputs[0].node.label}, so a run gives no answer"
        flow.report("no-answer", vertex, cause, hint)


def _inspect_flow_without_output(flow: InspectedFlow) -> None:
    """Nobody awaits an answer of a flow that a webhook starts, or that only loads documents."""
    vertices = flow.vertices.values()
    if any(vertex.type == "Webhook" for vertex in vertices):
        return
    is_chat = any(vertex.type == "ChatInput" for vertex in vertices)
    if not (is_chat or any(map(_asks_a_model, vertices))):
        return
    ends = [each for each in vertices if each.node.id in flow.schedule.in_run and not each.used_outputs]
    if last := next((each for each in ends if is_chat or _asks_a_model(each)), None):
        cause = "leads to no Chat Output, so a run gives no answer"
        flow.report("no-answer", last, cause, "Add a Chat Output, and connect this component to it.")


def _asks_a_model(vertex: InspectedVertex) -> bool:
    return vertex.node.fields.get("model", {}).get("model_type") == "language"
