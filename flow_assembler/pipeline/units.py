"""The node as the unit of work. A *unit* is all that a vertex's record may depend on, as JSON.

A record is made from those bytes and nothing else, so it holds for any flow that has a unit of the same digest.
"""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import orjson

from flow_assembler.flows.canonical import CanonicalFlow, CanonicalNode, NodeWriter
from flow_assembler.model.codes import POLICY_CODES
from flow_assembler.model.diagnostics import Report
from flow_assembler.model.graph import Json, Kind
from flow_assembler.model.records import Part
from flow_assembler.model.source import Source
from flow_assembler.pipeline.edges import Edges
from flow_assembler.pipeline.nodes import Node
from flow_assembler.pipeline.policy import Program
from flow_assembler.pipeline.vertices import VertexDraft, draft_of

# Reading a Python literal takes hundreds of times its size. What a flow has beyond this is left to the child.
_MOST_LITERAL_CHARACTERS = 1_000_000


class Context(NamedTuple):
    """What a vertex needs to know of its flow."""

    edges: list[Json]  # Its own, as the graph has them.
    neighbours: dict[str, Kind]  # The kinds of the vertices at their ends.
    incoming: dict[str, list[str]]  # As in `Edges`.
    is_unsure: bool  # An edge into it was lost to a fault, so any of its inputs may be the linked one.
    faulty: list[str | None]  # The fields at which an error was found.
    is_broken: bool  # A malformed node has its id.
    cacheable: bool
    put_off: list[str]  # The fields whose literals are past the flow's allowance.


class Unit(NamedTuple):
    vertex: VertexDraft
    context: Context


def contexts_of(
    vertices: Mapping[str, VertexDraft], edges: Edges, maps: Json, broken: set[str], report: Report
) -> dict[str, Context]:
    own_edges, neighbours, faulty = defaultdict(list), defaultdict[str, dict[str, Kind]](dict), defaultdict(list)
    for edge in maps["edges"]:
        for end, other in {(edge["source"], edge["target"]), (edge["target"], edge["source"])}:
            own_edges[end].append(edge)
            neighbours[end][other] = vertices[other].kind
    for found in report:
        if found.severity == "error":
            faulty[found.vertex_id].append(found.field)
    has_signals = any(vertex.node.base_name in ("Listen", "Notify") for vertex in vertices.values())
    on_cycle, put_off = set(maps["cycle_vertices"]), _put_off(vertices)
    return {
        key: Context(
            edges=own_edges[key],
            neighbours=neighbours[key],
            incoming=edges.incoming.get(key, {}),
            is_unsure=key in edges.unsure,
            faulty=faulty[key],
            is_broken=key in broken,
            cacheable=not has_signals and key not in on_cycle,
            put_off=put_off[key],
        )
        for key in vertices
    }


def _put_off(vertices: Mapping[str, VertexDraft]) -> dict[str, list[str]]:
    put_off, characters = defaultdict(list), 0
    for vertex_id, vertex in vertices.items():
        for name, field in vertex.node.fields.items():
            if field.get("type") == "code" and name != "code" and isinstance(literal := field.get("value"), str):
                characters += len(literal) if field.get("show") or field.get("override_skip") else 0
                if literal and characters > _MOST_LITERAL_CHARACTERS:
                    put_off[vertex_id].append(name)
    return put_off


class Units:
    """Those of one flow, by vertex id."""

    def __init__(
        self,
        flow: CanonicalFlow,
        vertices: Mapping[str, VertexDraft],
        contexts: Mapping[str, Context],
        edges: list[Json],
        report: Report,
    ) -> None:
        self.may_run = not any(found.code in POLICY_CODES for found in report)
        self._edges, self._data, self._sources = edges, dict[str, bytes](), dict[str, list[Source]]()
        written, writer = {id(each.saved): each for each in flow.nodes}, NodeWriter()
        for key, vertex in vertices.items():
            # A group's member is written anew, with the values that it was passed.
            node = written.get(id(vertex.node.saved)) or writer.write(vertex.node.saved)
            self._data[key] = _write(node, vertex, contexts[key])
            self._sources[key] = [each for each in (node.source, vertex.source) if each]

    @cached_property
    def digests(self) -> dict[str, str]:
        return {key: hashlib.sha256(data).hexdigest()[:32] for key, data in self._data.items()}

    def whole(self, vertex_ids: Iterable[str]) -> Part:
        """For the records of these vertices. The others are there for constructors to look at."""
        return self._part(self._data, self._edges, vertex_ids)

    def cut(self, vertex_ids: Sequence[str], size: int) -> Iterator[Part]:
        """Each part has so many of these vertices, and their edges in the flow's order."""
        number_of = {vertex_id: at // size for at, vertex_id in enumerate(vertex_ids)}
        edges = defaultdict(list)
        for edge in self._edges if vertex_ids else ():
            for number in {number_of.get(edge["source"]), number_of.get(edge["target"])}:
                edges[number].append(edge)
        for start in range(0, len(vertex_ids), size):
            own = vertex_ids[start : start + size]
            yield self._part(own, edges[start // size], own)

    def _part(self, vertex_ids: Collection[str], edges: list[Json], wanted: Iterable[str]) -> Part:
        data = orjson.dumps([[orjson.Fragment(self._data[key]) for key in vertex_ids], edges])
        sources = dict(source for key in vertex_ids for source in self._sources[key])
        return Part({key: self.digests[key] for key in wanted}, sources, data)


def _write(written: CanonicalNode, vertex: VertexDraft, context: Context) -> bytes:
    node, saved = vertex.node, orjson.Fragment(written.with_source(b"null"))
    place = node.parent_id, node.top_level_id, node.frozen
    program = vertex.type, vertex.source and vertex.source.sha256, vertex.is_replaced
    return orjson.dumps([saved, written.source and written.source.sha256, place, program, tuple(context)])


def read_part(part: Part) -> tuple[list[Unit], list[Json]]:
    """Its units and its edges."""
    written, edges = orjson.loads(part.data)
    units = []
    for saved, saved_sha256, place, (component_type, sha256, is_replaced), context in written:
        node = Node.of(saved, *place)
        if saved_sha256:
            node.fields["code"]["value"] = part.sources[saved_sha256]
        program = Program(component_type, sha256 and Source(sha256, part.sources[sha256]), is_replaced)
        units.append(Unit(draft_of(node, program), Context(*context)))
    return units, edges
