"""An edge's handles as the editor makes them from its nodes. It drops, on load, an edge that has any others."""

import orjson

from flow_assembler.fixes.canvas import Link, Place
from flow_assembler.flows.canonical import strip_edge
from flow_assembler.flows.reading import at
from flow_assembler.model.graph import Json
from flow_assembler.pipeline.edges import first_match
from flow_assembler.pipeline.nodes import is_names
from flow_assembler.pipeline.vertices import field_types


def right_handles(link: Link) -> Json | None:
    """None if an end is not there."""
    source, target = link.source, link.target
    if not (source and target and link.output in source.node.outputs):
        return None
    into: Json
    if (field := target.node.fields.get(link.input)) is not None:
        into = {"fieldName": link.input, "id": target.id, "type": field.get("type")}
        into |= {key: field[name] for key, name in (("inputTypes", "input_types"), ("proxy", "proxy")) if name in field}
        wanted = field_types(field)
    elif link.input in target.node.outputs:  # Back into a Loop.
        into = _output_handle(target, link.input, [])
        loop_types = target.node.outputs[link.input][0].get("loop_types")
        into["output_types"] = wanted = into["output_types"] + (loop_types if is_names(loop_types) else [])
    else:
        return None
    return {"sourceHandle": _output_handle(source, link.output, wanted), "targetHandle": into}


def is_drawn_right(link: Link, handles: Json) -> bool:
    saved = strip_edge(link.saved)
    return all(saved.get(side) == at(saved, "data", side) == handle for side, handle in handles.items())


def redraw(link: Link) -> None:
    if not (link.source and link.target and (handles := right_handles(link))):
        return
    data = link.saved.get("data")
    link.saved["data"] = (data if isinstance(data, dict) else {}) | handles
    for side, handle in handles.items():
        link.saved[side] = orjson.dumps(handle, option=orjson.OPT_SORT_KEYS).decode().replace('"', "œ")
    link.saved.setdefault("id", f"reactflow__edge-{link.source.id}-{link.output}-{link.target.id}-{link.input}")
    (link.source.node.outputs[link.output][0]["selected"],) = handles["sourceHandle"]["output_types"] or [None]
    if link.target.node.fields.get(link.input, {}).get("advanced"):
        link.target.node.fields[link.input]["advanced"] = False


def _output_handle(place: Place, name: str, wanted: list[str]) -> Json:
    """An output has one selected type, for all of its edges."""
    output = place.node.outputs[name][0]
    types = output["types"] if is_names(output.get("types")) else []
    likely = [each for each in types if each == output.get("selected")] + types
    selected = first_match(likely, wanted) or next(iter(likely), None)
    return {"dataType": place.node.saved_type, "id": place.id, "name": name, "output_types": [selected][: len(types)]}
