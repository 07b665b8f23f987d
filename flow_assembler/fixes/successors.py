"""Replaces a legacy component by its successor, where that does the same work with the same inputs."""

from collections.abc import Iterator
from functools import partial

from flow_assembler.fixes.moves import FaultyFlow, Move, Workshop
from flow_assembler.fixes.replacing.node import replace
from flow_assembler.fixes.replacing.renames import Renames
from flow_assembler.fixes.update import doubt_about, installed_for

_TEXT = {"text": "parsed_text"}
_SUCCESSORS = {
    "ParseData": ("ParserComponent", Renames({"data": "input_data", "template": "pattern"}, _TEXT)),
    "ParseDataFrame": ("ParserComponent", Renames({"df": "input_data", "template": "pattern"}, _TEXT)),
    "StoreMessage": ("Memory", Renames(presets={"mode": "Store"})),
    "KnowledgeBase": ("Knowledge", Renames(presets={"mode": "Retrieve"})),
    "KnowledgeIngestion": ("Knowledge", Renames(presets={"mode": "Ingest"})),
}


def propose(flow: FaultyFlow) -> Iterator[Move]:
    for place, found in flow.findings("component-legacy"):
        # As a tool it would offer an agent other actions.
        if place.node.saved_type in _SUCCESSORS and installed_for(place, flow.catalog) and not place.node.is_tool:
            move = partial(_succeed, place.id)
            yield Move("successors", place.id, place.name, move, [found], doubt_about(place), is_guess=True)


def _succeed(vertex_id: str, shop: Workshop) -> list[str]:
    place = shop.canvas.places[vertex_id]
    successor, renames = _SUCCESSORS[place.node.saved_type]
    if not (installed := shop.catalog.entry_of(successor)):
        return []
    return [f"is now a {installed.display_name}, its successor", *replace(place, installed, renames, shop)]
