"""A flow as it is saved, with its groups, to be changed in place. Malformed nodes and edges are left alone."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from flow_assembler.flows.canonical import join_lines, strip_edge
from flow_assembler.flows.reading import at, inner_flow
from flow_assembler.model.diagnostics import Report, shorten
from flow_assembler.model.graph import Json
from flow_assembler.pipeline.handles import FlatEdge, read_edge
from flow_assembler.pipeline.nodes import Node, node_id, read_node


@dataclass(eq=False)
class Link:
    """An edge. An end is None if the edge's level has no such node."""

    saved: Json
    level: Json
    source: "Place | None"
    output: str
    target: "Place | None"
    input: str


@dataclass(eq=False)
class Place:
    """A component or a group, where it stands."""

    node: Node
    level: Json  # The object with the `nodes` that hold it.
    group: "Place | None"
    incoming: list[Link] = field(default_factory=list)
    outgoing: list[Link] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.node.id

    @property
    def name(self) -> str:
        return shorten(self.node.display_name)

    @property
    def code(self) -> str:
        return code if isinstance(code := join_lines(self.value("code")), str) else ""

    def value(self, name: str) -> Any:
        return self.live_field(name).get("value")

    def live_field(self, name: str) -> Json:
        """A group's field overrides its member's."""
        outer = self.group and (key := self.key_in_group(name)) and self.group.live_field(key)
        return outer or self.node.fields.get(name, {})

    def set_value(self, name: str, value: Any) -> None:
        self.node.fields[name]["value"] = value
        if self.group and (key := self.key_in_group(name)):
            self.group.set_value(key, value)

    def set_code(self, code: str) -> None:
        self.set_value("code", code.split("\n") if isinstance(self.value("code"), list) else code)

    def key_in_group(self, name: str) -> str | None:
        proxy = {"id": self.id, "field": name}
        fields = self.group.node.fields if self.group else {}
        return next((key for key, each in fields.items() if each.get("proxy") == proxy), None)

    def outputs_in_group(self) -> dict[str, str]:
        """The group's outputs that stand for this node's, and the names that those have here."""
        proxies = {key: at(own[0], "proxy") for key, own in self.group.node.outputs.items()} if self.group else {}
        return {key: str(proxy.get("name")) for key, proxy in proxies.items() if at(proxy, "id") == self.id}

    def linked_inputs(self) -> set[str]:
        outer = self.group.linked_inputs() if self.group else set()
        through_group = {name for name in self.node.fields if outer and self.key_in_group(name) in outer}
        return {link.input for link in self.incoming} | through_group

    def used_outputs(self) -> set[str]:
        outer = self.group.used_outputs() if self.group else set()
        through_group = {name for key, name in self.outputs_in_group().items() if key in outer}
        return {link.output for link in self.outgoing} | through_group

    def field_name(self, name: str) -> str:
        shown = self.node.fields.get(name, {}).get("display_name")
        return shorten(shown if shown and isinstance(shown, str) else name)

    def output_name(self, name: str) -> str:
        shown = self.node.outputs.get(name, [{}])[0].get("display_name")
        return shorten(shown if shown and isinstance(shown, str) else name)

    def reread(self) -> None:
        """After its fields or outputs have been added, removed or replaced."""
        self.node = read_node(self.node.saved, 0, None, Report()) or self.node


class Canvas:
    def __init__(self, top_level: Json) -> None:
        self.top_level = top_level
        self.places: dict[str, Place] = {}
        self.links: list[Link] = []
        self._read(top_level, None)

    def components(self) -> Iterator[Place]:
        return (place for place in list(self.places.values()) if not place.node.is_group)

    def add(self, saved: Json, beside: Place) -> Place:
        beside.level["nodes"].append(saved)
        place = self._place(saved, beside.level, beside.group)
        assert place
        return place

    def connect(self, source: Place, output: str, target: Place, name: str) -> Link:
        saved = {"id": f"reactflow__edge-{source.id}-{target.id}-{name}", "source": source.id, "target": target.id}
        target.level["edges"].append(saved)
        return self._link(Link(saved, target.level, source, output, target, name))

    def _read(self, level: Json, group: Place | None) -> None:
        own = {node_id(each): self._place(each, level, group) for each in level["nodes"]}
        for saved in level["edges"]:
            # An end at a malformed node is no end at a deleted one.
            if (edge := read_saved_edge(saved)) and all(own.get(saved[end], True) for end in ("source", "target")):
                output = edge.source.get("name") or ""
                self._link(Link(saved, level, own.get(saved["source"]), output, own.get(saved["target"]), edge.param))

    def _place(self, saved: Any, level: Json, group: Place | None) -> Place | None:
        if at(saved, "type") == "noteNode" or not (node := read_node(saved, 0, None, Report())):
            return None
        self.places[node.id] = place = Place(node, level, group)
        if members := inner_flow(saved):
            self._read(members, place)
        return place

    def _link(self, link: Link) -> Link:
        self.links.append(link)
        if link.source and link.target:
            link.source.outgoing.append(link)
            link.target.incoming.append(link)
        return link


def read_saved_edge(saved: Any) -> FlatEdge | None:
    return read_edge(strip_edge(saved), {}, Report())
