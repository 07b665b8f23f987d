"""Which vertices lfx will run. A fault stops a run only if every run gets as far as the faulty vertex."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from flow_assembler.model.records import Reach
from flow_assembler.pipeline import Structure
from flow_assembler.pipeline.maps import Adjacency, cycle_leaders

# lfx starts from the first input whose id holds one of these, and leaves out what is not connected to it.
_ENTRIES = ("webhook", "chat")
_LOOPS = ("LoopComponent", "Loop")


class Schedule:
    """`branching` are the vertices that can switch off what follows them, as If-Else does."""

    def __init__(self, structure: Structure, branching: Iterable[str]) -> None:
        self._vertices, self._branching = structure.vertices, set(branching)
        self._has_cycle = bool(structure.maps["cycle_vertices"])
        self.predecessors: Adjacency = structure.maps["predecessor_map"]
        self.successors: Adjacency = structure.maps["successor_map"]
        self._edges = [edge for edge, _ in structure.edges.typed]

    def reaches(self, vertex_id: str, reach: Reach) -> bool:
        """Whether every run gets so far. A vertex that is due is built, unless a Loop that it is in has no item."""
        node = self._vertices[vertex_id].node
        is_idle = node.frozen or (node.is_tool and not self.successors[vertex_id])
        return reach == "loaded" or (
            not is_idle and vertex_id in self._always_reached and (reach == "due" or vertex_id not in self._in_loops)
        )

    def is_on_every_path(self, vertex_id: str) -> bool:
        """No run leaves it out on purpose, though a cycle may hold it up."""
        return vertex_id in self._in_every_run and vertex_id not in self.behind_earlier_branch

    def following(self, vertex_ids: Iterable[str]) -> set[str]:
        """With these themselves."""
        return _closure(vertex_ids, self.successors)

    @cached_property
    def start(self) -> str | None:
        """Where `/run` starts. None if it runs every vertex."""
        return next(iter(self._entries), None)

    @cached_property
    def in_run(self) -> set[str]:
        return self._joined_to(self.start) if self.start else set(self._vertices)

    @cached_property
    def behind_earlier_branch(self) -> set[str]:
        """What follows a branching vertex, without the cycle that the vertex itself is on."""
        cycles = cycle_leaders(self.predecessors)
        exits: dict[str, list[str]] = defaultdict(list)
        for source, targets in self.successors.items():
            own = cycles.get(source, source)
            exits[own] += [target for target in targets if cycles.get(target, target) != own]
        units = {cycles.get(branch, branch) for branch in self._branching}
        return _closure((target for unit in units for target in exits[unit]), self.successors)

    @cached_property
    def _entries(self) -> list[str]:
        inputs = [vertex_id for vertex_id, vertex in self._vertices.items() if vertex.is_input]
        found = (next((vertex_id for vertex_id in inputs if word in vertex_id.lower()), None) for word in _ENTRIES)
        return list(filter(None, found))

    @cached_property
    def _in_every_run(self) -> set[str]:
        return set(self._vertices).intersection(*map(self._joined_to, self._entries))

    def _joined_to(self, entry: str) -> set[str]:
        return _closure(self.following([entry]), self.predecessors)

    @cached_property
    def _always_reached(self) -> set[str]:
        branches = [each for each in self._branching if not self._is_loop(each)]
        on_cycle = cycle_leaders(self._forward) if self._has_cycle else ()
        in_doubt = [*on_cycle, *(target for branch in branches for target in self._forward[branch])]
        return self._in_every_run - _closure(in_doubt, self._forward)

    @cached_property
    def _in_loops(self) -> set[str]:
        entering = [each for each in self._edges if each.source.get("name") != "done"]
        return _closure((each.target["id"] for each in entering if self._is_loop(each.source["id"])), self._forward)

    @cached_property
    def _forward(self) -> Adjacency:
        """The successors, without the edges that lead back to a Loop."""
        forward: Adjacency = {vertex_id: [] for vertex_id in self._vertices}
        for edge in self._edges:
            if not (edge.is_loop_back and self._is_loop(edge.target["id"])):
                forward[edge.source["id"]].append(edge.target["id"])
        return forward

    def _is_loop(self, vertex_id: str) -> bool:
        node = self._vertices[vertex_id].node
        return node.is_loop and node.saved_type in _LOOPS


def _closure(starts: Iterable[str], neighbours: Adjacency) -> set[str]:
    found, pending = set(), list(starts)
    while pending:
        if (vertex_id := pending.pop()) not in found:
            found.add(vertex_id)
            pending += neighbours[vertex_id]
    return found
