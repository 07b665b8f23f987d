"""A class with outputs that derives from the base class of before Langflow 1.0, which knows only `build`."""

from flow_assembler.inspections.class_taken import class_taken
from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.model.diagnostics import quote


def inspect(flow: InspectedFlow) -> None:
    for vertex in flow.vertices.values():
        if not (flow.facts(vertex).classes and (taken := class_taken(flow, vertex)) and taken.old_base):
            continue
        # What lfx calls goes by the saved node, whatever the class is.
        needed = "build" if vertex.kind in ("custom_component", "base") else "set_attributes"
        if needed not in taken.members:
            flow.report(
                "wrong-base-class",
                vertex,
                f"derives its class {quote(taken.name)} from {quote(taken.old_base)}, which cannot run outputs",
                "Derive it from `Component`, after `from lfx.custom import Component`.",
                field="code",
                line=taken.line,
                stops_run=flow.schedule.always_builds(vertex),
            )
