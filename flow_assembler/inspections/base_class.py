"""A class that derives from the base class of before Langflow 1.0. lfx still loads one, but can no longer run it."""

from flow_assembler.inspections.class_taken import class_taken
from flow_assembler.inspections.inspected import BoundVertex
from flow_assembler.model.diagnostics import quote


def inspect(vertex: BoundVertex) -> None:
    if vertex.facts.classes and (taken := class_taken(vertex)) and taken.old_base:
        vertex.report(
            "wrong-base-class",
            f"derives its class {quote(taken.name)} from {quote(taken.old_base)}, which Langflow cannot run",
            "Derive it from `Component`, after `from lfx.custom import Component`, "
            "and list its `inputs` and `outputs`.",
            field="code",
            line=taken.line,
            stops_run=True,
        )
