"""After a node has changed: its edges, and the fields and outputs by which its groups stand for it."""

from collections.abc import Mapping

from flow_assembler.fixes.canvas import Place
from flow_assembler.fixes.handles import redraw
from flow_assembler.flows.reading import at
from flow_assembler.model.base import clone
from flow_assembler.model.graph import Json


def reconnect(place: Place, inputs: Mapping[str, str], outputs: Mapping[str, str]) -> None:
    """Each mapping leads from the old names to the new ones, and lacks those that are gone."""
    for link in place.incoming:
        link.input = inputs.get(link.input) or outputs.get(link.input, link.input)
    for link in place.outgoing:
        link.output = outputs.get(link.output, link.output)
    for link in (*place.incoming, *place.outgoing):
        redraw(link)
    if group := place.group:
        renamed = _mend_fields(place, group, inputs), _mend_outputs(place, group, outputs)
        group.reread()
        reconnect(group, *renamed)


def _mend_fields(place: Place, group: Place, inputs: Mapping[str, str]) -> dict[str, str]:
    template, linked, kept = group.node.template, group.linked_inputs(), {}
    own = {key: field for key, field in group.node.fields.items() if at(field, "proxy", "id") == place.id}
    for key, field in own.items():
        del template[key]
        old = field["proxy"].get("field")
        if isinstance(old, str) and (new := inputs.get(old)):
            kept[key] = key if new == old else f"{new}_{place.id}"
            shown = {name: field[name] for name in ("display_name", "advanced") if name in field and new == old}
            template[kept[key]] = _proxied(place, new) | shown | ({"advanced": False} if key in linked else {})
    return {key: key for key in group.node.fields if key not in own} | kept


def _proxied(place: Place, name: str) -> Json:
    field: Json = clone(place.node.fields[name])
    return field | {"proxy": {"id": place.id, "field": name}}


def _mend_outputs(place: Place, group: Place, outputs: Mapping[str, str]) -> dict[str, str]:
    own, mended, kept = place.outputs_in_group(), [], {}
    for output in group.node.component.get("outputs") or ():
        if (key := output["name"]) not in own:
            kept[key] = key
            mended.append(output)
        elif new := outputs.get(own[key]):
            kept[key] = key if new == own[key] else f"{place.id}_{new}"
            proxy = output["proxy"] | {"name": new}
            mended.append(output | clone(place.node.outputs[new][0]) | {"name": kept[key], "proxy": proxy})
    group.node.component["outputs"] = mended
    return kept
