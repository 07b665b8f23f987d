"""Which vertices lfx will run. A fault stops a run only if every run gets as far as the faulty vertex."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from flow_assembler.pipeline.edges import Edges
from flow_assembler.pipeline.maps import Adjacency, cycle_leaders
from flow_assembler.pipeline.vertices import VertexDraft

# lfx starts from the first input whose id holds one of these, and leaves out what is not connected to it.
_ENTRIES = ("webhook", "chat")


class Schedule:
    """`branching` are the vertices that can switch off what follows them, as If-Else does."""

    def __init__(self, vertices: Mapping[str, VertexDraft], edges: Edges, branching: Iterable[str]) -> None:
        self._vertices, self._branching = vertices, set(branching)
        self.predecessors: Adjacency = {vertex_id: [] for vertex_id in vertices}
        self._successors: Adjacency = {vertex_id: [] for vertex_id in vertices}
        self.used_outputs: dict[str, set[str | None]] = defaultdict(set)
        for edge, _ in edges.typed:
            self.predecessors[edge.target["id"]].append(edge.source["id"])
            self._successors[edge.source["id"]].append(edge.target["id"])
            self.used_outputs[edge.source["id"]].add(edge.source.get("name"))

    def always_builds(self, vertex: VertexDraft) -> bool:
        """Every run hands the component its parameters."""
        node = vertex.node
        is_idle_tool = node.is_tool and not self._successors[node.id]
        return node.id in self._always_reached and not (node.frozen or is_idle_tool)

    def always_calls(self, vertex: VertexDraft, method: str | None = None) -> bool:
        """Every run calls this method of an output, or else any. Whether a tool is called is up to its agent."""
        if vertex.node.is_tool or not self.always_builds(vertex):
            return False
        used = self.used_outputs[vertex.node.id]
        return any(
            method in (None, outputs[-1].get("method"))
            for name, outputs in vertex.node.outputs.items()
            if name in used or not used
        )

    def is_on_every_path(self, vertex: VertexDraft) -> bool:
        """No run leaves it out on purpose, though a cycle may hold it up."""
        return vertex.node.id in self._in_every_run and vertex.node.id not in self.behind_earlier_branch

    @cached_property
    def cycles(self) -> dict[str, str]:
        """For each vertex on a cycle, the one that stands for that cycle."""
        return cycle_leaders(self.predecessors)

    @cached_property
    def behind_earlier_branch(self) -> set[str]:
        """What follows a branching vertex, without the cycle that the vertex itself is on."""
        cycles = self.cycles
        exits: dict[str, list[str]] = defaultdict(list)
        for source, targets in self._successors.items():
            own = cycles.get(source, source)
            exits[own] += [target for target in targets if cycles.get(target, target) != own]
        units = {cycles.get(branch, branch) for branch in self._branching}
        return _closure((target for unit in units for target in exits[unit]), self._successors)

    @cached_property
    def _in_every_run(self) -> set[str]:
        kept = set(self._vertices)
        inputs = [vertex_id for vertex_id, vertex in self._vertices.items() if vertex.is_input]
        for word in _ENTRIES:
            if entry := next((vertex_id for vertex_id in inputs if word in vertex_id.lower()), None):
                kept &= _closure(_closure([entry], self._successors), self.predecessors)
        return kept

    @cached_property
    def _always_reached(self) -> set[str]:
        behind_branches = [target for branch in self._branching for target in self._successors[branch]]
        return self._in_every_run - _closure([*behind_branches, *self.cycles], self._successors)


def _closure(starts: Iterable[str], neighbours: Adjacency) -> set[str]:
    found, pending = set(), list(starts)
    while pending:
        if (vertex_id := pending.pop()) not in found:
            found.add(vertex_id)
            pending += neighbours[vertex_id]
    return found
