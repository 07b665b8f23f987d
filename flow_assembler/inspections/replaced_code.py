"""With custom components off, installed code runs with the saved node's fields and edges, which may not fit it.

Constructing the component finds the rest: an output whose method is gone, and an edge into an input that is gone.
"""

from collections import defaultdict

from flow_assembler.inspections.changes import breaking_changes
from flow_assembler.inspections.inspected import BoundVertex
from flow_assembler.pipeline.edges import first_match


def inspect(vertex: BoundVertex) -> None:
    if not vertex.draft.is_replaced or (entry := vertex.catalog.entry_of(vertex.node.saved_type)) is None:
        return
    carried = defaultdict(list)  # By vertex, and by input or output: the types on its edges.
    for edge in vertex.context.edges:
        carried[edge["target"], edge["param"]].append(edge["matched_type"])
        carried[edge["source"], edge["output"] or ""].append(edge["matched_type"])

    template, outputs = entry.component["template"], entry.component["outputs"]
    for kind, name, text in breaking_changes(vertex.node, entry.component):
        if kind == "input new":
            matters = bool(template[name].get("show"))
        elif kind == "input narrowed":
            matters = _any_misfit(carried[vertex.node.id, name], template[name]["input_types"])
        else:
            gives = [each for output in outputs if output["name"] == name for each in output["types"]]
            matters = bool(gives) and _any_misfit(carried[vertex.node.id, name], gives)
        if matters:
            hint = "Update the component in the editor, then fill in its fields and draw its edges again."
            vertex.report("replaced-code-misfits", f"runs the installed code, which {text}", hint, field=name)


def _any_misfit(carried: list[str], types: list[str]) -> bool:
    return any(first_match([each], types) is None for each in carried)
