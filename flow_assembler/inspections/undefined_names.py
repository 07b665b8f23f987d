"""A name that a component's code reads, and that neither it nor lfx defines."""

import sys

from flow_assembler.inspections.class_taken import class_taken
from flow_assembler.inspections.code import SourceFacts
from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.model.diagnostics import quote


def inspect_flow(flow: InspectedFlow) -> None:
    faulty = [vertex for vertex in flow.vertices.values() if vertex.facts.undefined]
    # In lfx, a module that one component imports stays in scope for those that are built after it.
    borrowed = {name for each in flow.vertices.values() for name in each.facts.imported} if faulty else ()
    for vertex in faulty:
        drafts = vertex.construction.diagnostics if vertex.construction else ()
        for found in vertex.facts.undefined:
            if any(draft.line == found.line for draft in drafts) and not flow.borrows(vertex, found.name):
                continue
            taken = class_taken(vertex)
            methods = [method.name for method in found.certain_in if taken and method.owner == taken.name]
            is_certain = any(map(vertex.is_called, methods)) and flow.schedule.reaches(vertex.node.id, "built")
            fault, hint = _explain(found.name, vertex.facts, is_stock=vertex.is_stock)
            flow.report(
                "undefined-name",
                vertex,
                f"uses the name {quote(found.name)} at line {found.line} of its code, {fault}",
                hint,
                field="code",
                line=found.line,
                column=found.column,
                stops_run=is_certain and not (found.name in borrowed and found.name.islower()),
            )


def _explain(name: str, facts: SourceFacts, *, is_stock: bool) -> tuple[str, str]:
    if skipped := next((each for each in facts.skipped if name in each.names), None):
        fault = f"which only the skipped {skipped.kind} at line {skipped.line} defines"
        hint = "Define it with a plain import or assignment at the top level, or inside the method."
    elif name in sys.stdlib_module_names:
        fault, hint = "which it never imports", f"Add `import {name}` at the top of the code."
    else:
        fault, hint = "which is defined nowhere", "Import it, define it, or mend its spelling."
    return fault, "Update the component in Langflow." if is_stock else hint
