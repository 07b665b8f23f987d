"""A switch that holds text such as "false", which lfx takes for on."""

from collections.abc import Iterator
from functools import partial

from flow_assembler.fixes.moves import FaultyFlow, Move, Workshop


def propose(flow: FaultyFlow) -> Iterator[Move]:
    for place, found in flow.findings("value-misread"):
        if found.field and place.live_field(found.field).get("type") == "bool":
            yield Move("switches", place.id, place.name, partial(_switch_off, place.id, found.field), [found])


def _switch_off(vertex_id: str, name: str, shop: Workshop) -> list[str]:
    place = shop.canvas.places[vertex_id]
    if not isinstance(place.value(name), str):
        return []
    place.set_value(name, value=False)
    return [f"{place.field_name(name)} is now off, as its text said"]
