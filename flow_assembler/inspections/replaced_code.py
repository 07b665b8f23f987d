"""With custom components off, installed code runs with the saved node's fields and edges, which may not fit it.

Constructing the component finds the rest: an output whose method is gone, and an edge into an input that is gone.
"""

from collections import defaultdict

from flow_assembler.inspections.changes import breaking_changes
from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.pipeline.edges import first_match


def inspect(flow: InspectedFlow) -> None:
    replaced = [vertex for vertex in flow.vertices.values() if vertex.is_replaced]
    carried = defaultdict(list)  # By vertex, and by input or output: the types on its edges.
    for edge, matched_type in flow.edges.typed if replaced else ():
        carried[edge.target["id"], edge.param].append(matched_type)
        carried[edge.source["id"], edge.source.get("name") or ""].append(matched_type)

    for vertex in replaced:
        if (entry := flow.catalog.entry_of(vertex.node.saved_type)) is None:
            continue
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
                flow.report("replaced-code-misfits", vertex, f"runs the installed code, which {text}", hint, field=name)


def _any_misfit(carried: list[str], types: list[str]) -> bool:
    return any(first_match([each], types) is None for each in carried)
