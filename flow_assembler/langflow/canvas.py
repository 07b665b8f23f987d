"""A flow as its author sees it in the editor: groups are not expanded, and any JSON may stand anywhere."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from flow_assembler.flows.reading import at, inner_flow, parse, to_bytes
from flow_assembler.model.errors import FlowError
from flow_assembler.model.graph import Json
from flow_assembler.pipeline.nodes import node_id
from flow_assembler.settings import Settings


class CanvasNode(NamedTuple):
    id: str
    saved: Json
    top_level: "CanvasNode | None"  # The outermost group that holds it.

    @property
    def name(self) -> str:
        return _text(self.saved, "data", "node", "display_name") or self.id

    @property
    def is_group(self) -> bool:
        return inner_flow(self.saved) is not None

    @property
    def fields(self) -> dict[str, Json]:
        template = at(self.saved, "data", "node", "template")
        entries = template.items() if isinstance(template, dict) else ()
        return {name: field for name, field in entries if isinstance(field, dict)}

    @property
    def position(self) -> tuple[float, float]:
        x, y = (at(self.saved, "position", axis) for axis in "xy")
        return (x, y) if isinstance(x, int | float) and isinstance(y, int | float) else (0, 0)

    def field_name(self, name: str) -> str:
        return _text(self.fields, name, "display_name") or name


def read_nodes(stored: str | None, settings: Settings) -> tuple[dict[str, CanvasNode], Any]:
    """By their ids, and the parsed canvas."""
    try:
        canvas = parse(to_bytes(stored or "{}", settings), settings)
    except FlowError:  # The verdict says why.
        canvas = None
    return {node.id: node for node in nodes_of(canvas)}, canvas


def nodes_of(canvas: Any, top_level: CanvasNode | None = None) -> Iterator[CanvasNode]:
    """Each component and group, those inside groups too. Notes are left out."""
    for saved in _list(canvas, "nodes"):
        if (found := node_id(saved)) and saved.get("type") != "noteNode":
            yield (node := CanvasNode(found, saved, top_level))
            yield from nodes_of(inner_flow(saved), top_level or node)


def edges_of(canvas: Any) -> Iterator[tuple[str, str]]:
    """Those of the top level."""
    for edge in _list(canvas, "edges"):
        if (source := _text(edge, "source")) and (target := _text(edge, "target")):
            yield source, target


def _text(value: Any, *path: str) -> str:
    return found if isinstance(found := at(value, *path), str) else ""


def _list(value: Any, key: str) -> list[Any]:
    return found if isinstance(found := at(value, key), list) else []
