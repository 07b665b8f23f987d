"""A flow's top level as boxes and arrows. A fault inside a group marks the group."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice

from flow_assembler.langflow.canvas import CanvasNode
from flow_assembler.langflow.page.layout import Ends, Layers
from flow_assembler.langflow.page.locating import Located

_MOST_BOXES = 16
_MOST_ARROWS = 60
_MOST_NEIGHBOURS = 6
# In pixels. A picture is never shrunk by more than a tenth, so that its text stays readable.
_WIDE, _NARROW = 980, 330


class Picture:
    def __init__(self, nodes: Mapping[str, CanvasNode], edges: Iterable[Ends], faults: Sequence[Located]) -> None:
        """`faults` come gravest first."""
        self.nodes = {node.id: node for node in nodes.values() if not node.top_level}
        self.marks: dict[object, Located] = {}
        for fault in (each for each in faults if each.grade != "note"):
            if fault.node:
                self.marks.setdefault((fault.node.top_level or fault.node).id, fault)
            if edge := fault.diagnostic.edge:
                self.marks.setdefault((edge.source, edge.target), fault)
        edges = [ends for ends in dict.fromkeys(edges) if ends[0] != ends[1] and set(ends) <= self.nodes.keys()]
        kept = self.nodes if len(self.nodes) <= _MOST_BOXES else self._around_faults(edges)
        drawn = [ends for ends in edges if ends[0] in kept and ends[1] in kept]
        self.left_out, self.edges_left_out = len(self.nodes) - len(kept), max(len(drawn) - _MOST_ARROWS, 0)
        layers = Layers({each: self.nodes[each].position for each in kept}, drawn[:_MOST_ARROWS])
        layouts = [layers.across(downward=False), layers.across(downward=True), layers.column()]
        self.wide = next((each for each in layouts if each.width <= _WIDE), layouts[-1])
        self.narrow = next((each for each in layouts if each.width <= _NARROW), layouts[-1])

    def _around_faults(self, edges: Sequence[Ends]) -> dict[str, None]:
        faulty = list(islice((each for each in self.marks if each in self.nodes), _MOST_BOXES // 2))
        touching = (islice((ends for ends in edges if each in ends), _MOST_NEIGHBOURS) for each in faulty)
        wanted = [*map(str, faulty), *(end for own in touching for ends in own for end in ends)]
        return dict.fromkeys(islice(dict.fromkeys(wanted or self.nodes), _MOST_BOXES))
