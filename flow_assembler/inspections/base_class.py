"""A class that derives from the base class of before Langflow 1.0. lfx still loads one, but can no longer run it."""

from flow_assembler.inspections.class_taken import class_taken
from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.model.diagnostics import quote


def inspect(flow: InspectedFlow) -> None:
    for vertex in flow.vertices.values():
        if flow.facts(vertex).classes and (taken := class_taken(flow, vertex)) and taken.old_base:
            flow.report(
                "wrong-base-class",
                vertex,
                f"derives its class {quote(taken.name)} from {quote(taken.old_base)}, which Langflow cannot run",
                "Derive it from `Component`, after `from lfx.custom import Component`, "
                "and list its `inputs` and `outputs`.",
                field="code",
                line=taken.line,
                stops_run=flow.schedule.always_builds(vertex),
            )
