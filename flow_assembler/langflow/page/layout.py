"""Places boxes and the arrows between them, so that no arrow passes behind a box."""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

import networkx as nx

Point = tuple[float, float]
Ends = tuple[str, str]

BOX_HEIGHT = 46
_MARGIN = 14
_LANE = 12  # The room for an arrow that passes a layer.


class Layout(NamedTuple):
    width: float
    height: float
    box_width: float
    boxes: dict[str, Point]
    paths: dict[Ends, str]


class Layers:
    """Each box stands just before the first that needs it. Otherwise they keep the order of their author's canvas."""

    def __init__(self, spots: Mapping[str, Point], edges: Sequence[Ends]) -> None:
        self._edges = edges
        graph: nx.DiGraph[str] = nx.DiGraph()
        graph.add_nodes_from(sorted(spots, key=spots.__getitem__))
        graph.add_edges_from(edges)
        finished = {node: index for index, node in enumerate(nx.dfs_postorder_nodes(graph))}
        backward: nx.DiGraph[str] = nx.DiGraph()  # An edge that closes a cycle counts as turned round.
        backward.add_nodes_from(graph)
        backward.add_edges_from(sorted(ends, key=finished.__getitem__) for ends in edges)  # type: ignore[misc]
        self._layers = [sorted(each, key=lambda node: spots[node][1]) for each in nx.topological_generations(backward)]
        self._layers.reverse()
        self._depths = {node: depth for depth, layer in enumerate(self._layers) for node in layer}
        self._heights = {node: spot[1] for node, spot in spots.items()}

    def across(self, *, downward: bool) -> Layout:
        """Left to right as in the editor, or downward."""
        box_width = 148
        length, breadth, gap = (BOX_HEIGHT, box_width, 38) if downward else (box_width, BOX_HEIGHT, 44)
        rows = [self._with_lanes(depth) for depth in range(len(self._layers))]
        sizes = [[breadth + 18 if isinstance(each, str) else _LANE for each in row] for row in rows]
        widest = max(map(sum, sizes))
        centres = {
            (depth, each): _MARGIN + (widest - sum(own)) / 2 + sum(own[:at]) + own[at] / 2
            for depth, (row, own) in enumerate(zip(rows, sizes, strict=True))
            for at, each in enumerate(row)
        }

        def spot(depth: int, offset: float, side: float) -> Point:
            along = _MARGIN + depth * (length + gap) + offset
            return (side, along) if downward else (along, side)

        paths = {}
        for ends in self._edges:
            first, last = sorted(ends, key=self._depths.__getitem__)
            start, end = self._depths[first], self._depths[last]
            stops = [(start, centres[start, first]), *((at, centres[at, ends]) for at in range(start + 1, end))]
            points = [
                spot(depth, offset, side)
                for (depth, here), (_, there) in pairwise([*stops, (end, centres[end, last])])
                for offset, side in zip(
                    (length, length + gap / 2, length + gap / 2, length + gap), (here, here, there, there), strict=True
                )
            ]
            paths[ends] = _curves(points if first == ends[0] else points[::-1])
        boxes = {node: spot(depth, 0, centres[depth, node] - breadth / 2) for node, depth in self._depths.items()}
        return Layout(*spot(len(rows), _MARGIN - gap, widest + 2 * _MARGIN), box_width, boxes, paths)

    def column(self) -> Layout:
        """One under the other, with the longer arrows beside them. It fits any screen."""
        order, box_width, step = [node for layer in self._layers for node in layer], 200, BOX_HEIGHT + 26
        rows = {node: row for row, node in enumerate(order)}
        spans = {ends: abs(rows[ends[0]] - rows[ends[1]]) for ends in self._edges}
        around = sorted({span for ends, span in spans.items() if rows[ends[1]] - rows[ends[0]] != 1})
        reach = {span: 24 + 76 * at / max(len(around), 4) for at, span in enumerate(around)}
        left, paths = _MARGIN + 0.75 * max(reach.values(), default=0), {}
        for ends, span in spans.items():
            top, bottom = (_MARGIN + rows[each] * step for each in ends)
            if rows[ends[1]] - rows[ends[0]] == 1:
                paths[ends] = f"M{left + box_width / 2:g},{top + BOX_HEIGHT} V{bottom}"
            else:
                out, into, side = top + BOX_HEIGHT * 0.7, bottom + BOX_HEIGHT * 0.3, left - reach[span]
                paths[ends] = _curves([(left, out), (side, out), (side, into), (left, into)])
        boxes = {node: (left, float(_MARGIN + row * step)) for node, row in rows.items()}
        return Layout(left + box_width + _MARGIN, 2 * _MARGIN + len(order) * step - 26, box_width, boxes, paths)

    def _with_lanes(self, depth: int) -> list[str | Ends]:
        passing = [
            ends for ends in self._edges if (self._depths[ends[0]] - depth) * (self._depths[ends[1]] - depth) < 0
        ]
        heights: dict[str | Ends, float] = {node: self._heights[node] for node in self._layers[depth]}
        heights |= {ends: self._heights[min(ends, key=self._depths.__getitem__)] for ends in passing}
        return sorted(heights, key=heights.__getitem__)


def _curves(points: Sequence[Point]) -> str:
    """Each four points are one curve, and straight lines join the curves."""
    texts = [f"{x:g},{y:g}" for x, y in points]
    return "M" + " L".join("{} C{} {} {}".format(*texts[at : at + 4]) for at in range(0, len(texts), 4))
