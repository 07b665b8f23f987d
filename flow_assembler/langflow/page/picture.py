"""Lays out a flow's top level as boxes and arrows. A fault inside a group marks the group."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

import networkx as nx

from flow_assembler.langflow.canvas import CanvasNode
from flow_assembler.langflow.page.locating import Located
from flow_assembler.model.diagnostics import shorten

BOX_WIDTH, BOX_HEIGHT = 148, 44
_MARGIN = 14
_LONGEST_LABEL = 19
_MOST_BOXES = 60
_MOST_ARROWS = 300


class Box(NamedTuple):
    name: str
    label: str
    is_group: bool
    x: float
    y: float
    mark: Located | None  # The gravest of its faults.


class Arrow(NamedTuple):
    path: str
    mark: Located | None


class Drawing(NamedTuple):
    width: float
    height: float
    boxes: list[Box]
    arrows: list[Arrow]


class Picture:
    def __init__(
        self, nodes: Mapping[str, CanvasNode], edges: Iterable[tuple[str, str]], faults: Sequence[Located]
    ) -> None:
        """`faults` come gravest first."""
        self._nodes = {node.id: node for node in nodes.values() if not node.top_level}
        self._marks: dict[object, Located] = {}
        for fault in (each for each in faults if each.grade != "note"):
            if fault.node:
                self._marks.setdefault((fault.node.top_level or fault.node).id, fault)
            if edge := fault.diagnostic.edge:
                self._marks.setdefault((edge.source, edge.target), fault)
        whole: nx.DiGraph[str] = nx.DiGraph()
        whole.add_nodes_from(self._nodes)
        whole.add_edges_from(edge for edge in edges if edge[0] != edge[1] and set(edge) <= self._nodes.keys())
        # Of a large flow, the faulty components are kept, then their neighbours.
        faulty = [each for each in self._nodes if each in self._marks]
        neighbours = [other for each in faulty for other in nx.all_neighbors(whole, each)]
        kept = set(islice(dict.fromkeys([*faulty, *neighbours, *self._nodes]), _MOST_BOXES))
        self._graph: nx.DiGraph[str] = nx.DiGraph()
        self._graph.add_nodes_from(each for each in self._nodes if each in kept)
        self._graph.add_edges_from(islice((edge for edge in whole.edges if set(edge) <= kept), _MOST_ARROWS))
        self.left_out = len(self._nodes) - len(kept)
        self._layers = _layers(self._graph)

    def draw(self, *, downward: bool) -> Drawing:
        """Left to right as in the editor, or downward for a narrow screen."""
        along, across = (BOX_HEIGHT + 36, BOX_WIDTH + 18) if downward else (BOX_WIDTH + 52, BOX_HEIGHT + 22)
        widest = max(map(len, self._layers), default=0)
        boxes = {}
        for depth, layer in enumerate(self._layers):
            for row, node in enumerate(map(self._nodes.__getitem__, layer)):
                spot = (_MARGIN + depth * along, _MARGIN + (row + (widest - len(layer)) / 2) * across)
                x, y = spot[::-1] if downward else spot
                label = shorten(node.name, _LONGEST_LABEL)
                boxes[node.id] = Box(shorten(node.name), label, node.is_group, x, y, self._marks.get(node.id))
        depths = {node: depth for depth, layer in enumerate(self._layers) for node in layer}
        arrows = [
            Arrow(
                _path(boxes[source], boxes[target], depths[target] - depths[source], downward),
                self._marks.get((source, target)),
            )
            for source, target in self._graph.edges
        ]
        room = _MARGIN + (
            30 if any(depths[target] - depths[source] != 1 for source, target in self._graph.edges) else 0
        )
        width = max((box.x for box in boxes.values()), default=0) + BOX_WIDTH + (room if downward else _MARGIN)
        height = max((box.y for box in boxes.values()), default=0) + BOX_HEIGHT + (_MARGIN if downward else room)
        return Drawing(width, height, list(boxes.values()), arrows)


def _layers(graph: "nx.DiGraph[str]") -> list[list[str]]:
    """Each node stands just before the first that needs it. An edge that closes a cycle does not count."""
    finished = {node: index for index, node in enumerate(nx.dfs_postorder_nodes(graph))}
    forward: nx.DiGraph[str] = nx.DiGraph()
    forward.add_nodes_from(graph)
    forward.add_edges_from((target, source) for source, target in graph.edges if finished[source] > finished[target])
    return list(nx.topological_generations(forward))[::-1]


def _path(source: Box, target: Box, layers_apart: int, downward: bool) -> str:
    """A curve between neighbouring layers. Any other bends round the side, so as not to hide behind a box."""
    length, breadth = (BOX_HEIGHT, BOX_WIDTH) if downward else (BOX_WIDTH, BOX_HEIGHT)
    (start, start_side), (end, end_side) = ((box.y, box.x) if downward else (box.x, box.y) for box in (source, target))
    if layers_apart == 1:
        first, last = (start + length, start_side + breadth / 2), (end, end_side + breadth / 2)
        middle = (first[0] + last[0]) / 2
        points = [first, (middle, first[1]), (middle, last[1]), last]
    else:
        first, last = (start + length / 2, start_side + breadth), (end + length / 2, end_side + breadth)
        outside = max(first[1], last[1]) + 44
        points = [first, (first[0], outside), (last[0], outside), last]
    return "M{} C{} {} {}".format(*(f"{side:g},{at:g}" if downward else f"{at:g},{side:g}" for at, side in points))
