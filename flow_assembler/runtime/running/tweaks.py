"""Applies the tweaks of Langflow's run API to an assembled graph.

lfx decides what each tweak addresses, how it is read and whether it is allowed. It does that on a saved flow, so it
gets the flow's outline, and what it writes there is then carried to the vertices.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from lfx.processing.process import process_tweaks
from lfx.utils.flow_validation import is_protected_tweak_field

from flow_assembler.model.diagnostics import label, listing, quote
from flow_assembler.model.errors import RestoreError, TweakRefusedError
from flow_assembler.model.graph import Graph, Group, Json, LinkParam, Vertex
from flow_assembler.model.overrides import json_copy
from flow_assembler.pipeline.values import ABSENT, convert
from flow_assembler.runtime.releases import tweak_refusals

logger = logging.getLogger(__name__)


class _Field(dict[str, Any]):
    """A field of the outline. It notes what lfx writes to it, which may be what it held already."""

    written: Json | None = None

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, value)
        self.written = (self.written or {}) | {key: value}


def apply_tweaks(graph: Graph, tweaks: Mapping[str, Any], *, stream: bool) -> Graph:
    given = json_copy("`tweaks`", dict(tweaks))
    outline = _Outline(graph)
    if graph.groups is None and graph.parent_child_map:
        _refuse_what_may_mean_a_group(given, outline.top_level)
    try:
        process_tweaks({"nodes": outline.top_level}, dict(given), stream=stream)
    except tweak_refusals() as error:
        refusal: Any = error
        raise TweakRefusedError(f"The tweaks of {listing(refusal.refused)} are refused. {refusal.reason}") from None
    except (AttributeError, TypeError, ValueError, RecursionError) as error:  # Its text might quote a value.
        raise RestoreError(f"lfx cannot read the tweaks: it raised {type(error).__name__}.") from None

    writes: dict[str, dict[str, Json]] = defaultdict(dict)
    delivered = set()
    for node in outline.top_level:
        for name, field in _template(node).items():
            if field.written and (target := outline.target_of(node["id"], name)):
                vertex, own_name = target
                # lfx adds `stream` unasked, and that must not undo an override.
                if name == "stream" and not stream and name not in given and own_name in vertex.overridden:
                    continue
                writes[vertex.id][own_name] = field.written
                if _arrives(vertex, own_name, field.written):
                    delivered.add((node["id"], name))
    _warn_of_ignored(given, outline.top_level, delivered)
    return graph.with_vertices({id: _tweaked(outline.vertices[id], fields) for id, fields in writes.items()})


class _Outline:
    """The flow's nodes, with their groups, as far as `process_tweaks` reads them."""

    def __init__(self, graph: Graph) -> None:
        self.vertices = {vertex.id: vertex for vertex in graph.vertices}
        self._groups = {group.id: group for group in graph.groups or ()}
        self._members = graph.parent_child_map
        nested = {member for members in self._members.values() for member in members}
        self.top_level = [self._node(vertex.id) for vertex in graph.vertices if vertex.parent_id is None]
        for group in self._groups.values():
            if group.id not in nested:  # Of two nodes with one display name, lfx takes the later.
                self.top_level.insert(group.position, self._node(group.id))
        if graph.groups is None:
            # A group's `api_editable` has passed to its member, and still closes the other fields.
            members = [vertex for vertex in graph.vertices if vertex.parent_id]
            if any(field.get("api_editable") is True for vertex in members for field in vertex.fields.values()):
                self.top_level.append({"id": None, "data": {"node": {"template": {"": _Field(api_editable=True)}}}})

    def target_of(self, node_id: str, name: str) -> tuple[Vertex, str] | None:
        """The vertex and the field that a node's field stands for."""
        while (group := self._groups.get(node_id)) is not None:
            proxy = group.fields.get(name, {}).get("proxy")
            if not isinstance(proxy, dict) or proxy.get("id") not in self._members[node_id]:
                return None
            node_id, name = proxy["id"], str(proxy.get("field"))
        vertex = self.vertices.get(node_id)
        return (vertex, name) if vertex and name in vertex.node["node"]["template"] else None

    def _node(self, node_id: str) -> Json:
        part: Group | Vertex = self._groups.get(node_id) or self.vertices[node_id]
        template = {name: _Field(field) for name, field in part.fields.items()}
        component: Json = {"display_name": part.display_name, "template": template}
        if isinstance(part, Vertex):
            component["display_name"] = part.node["node"].get("display_name")
            return {"id": node_id, "data": {"type": part.type, "node": component}}
        component["flow"] = {"data": {"nodes": [self._node(member) for member in self._members[node_id]]}}
        return {"id": node_id, "data": {"type": "GroupNode", "node": component}}


def _template(node: Json) -> dict[str, _Field]:
    template: dict[str, _Field] = node["data"]["node"]["template"]
    return template


def _tweaked(vertex: Vertex, writes: dict[str, Json]) -> Vertex:
    """Only its template changes, from which lfx binds the parameters of a run."""
    fields = vertex.fields
    for name in writes:
        # lfx 1.11 does not look behind a group's field.
        if name in vertex.protected or is_protected_tweak_field(vertex.type, name, fields[name].get("type", "")):
            subject = f"field {quote(name)} of {label(vertex.display_name, vertex.id)}"
            raise TweakRefusedError(f"The tweak of {subject} is refused. The field is protected.")
    own = ("show", "advanced", "display_name", "proxy") if vertex.parent_id else ()  # A group passes on all but these.
    return vertex.with_fields(
        {name: fields[name] | {key: new[key] for key in new if key not in own} for name, new in writes.items()},
        overridden=[name for name in vertex.overridden if name not in writes],
    )


def _arrives(vertex: Vertex, name: str, written: Json) -> bool:
    """False if lfx will pass the value over: the field is linked or hidden, or its type takes no such value."""
    field = vertex.node["node"]["template"][name] | written
    is_bound = (field.get("show") and field.get("type") != "other") or field.get("override_skip")
    if not is_bound or isinstance(vertex.params.get(name), LinkParam):
        return False
    value = written.get("value")
    return value is None or field.get("type") not in ("str", "bool") or convert(field["type"], value) is not ABSENT


def _addressed(key: str, nodes: list[Json]) -> list[Json]:
    return [node for node in nodes if key in (node["id"], node["data"]["node"].get("display_name"))]


def _refuse_what_may_mean_a_group(tweaks: Json, nodes: list[Json]) -> None:
    unsure = [
        key
        for key, value in tweaks.items()
        if not (_addressed(key, nodes) if isinstance(value, dict) else key == "stream")
    ]
    if unsure:
        raise TweakRefusedError(
            f"The tweaks {listing(unsure)} may be meant for a group, but this graph was stored without its groups' "
            "fields. Assemble the flow again, or address each component outside the groups by its id."
        )


def _warn_of_ignored(tweaks: Json, nodes: list[Json], delivered: set[tuple[str, str]]) -> None:
    """Langflow ignores these too, but without a word."""
    names = {name for _, name in delivered} | {"stream"}
    ignored = []
    for key, value in tweaks.items():
        if isinstance(value, dict):
            ids = [node["id"] for node in _addressed(key, nodes)]
            ignored += [f"{key}.{name}" for name in value if delivered.isdisjoint((id, name) for id in ids)]
        elif key not in names:
            ignored.append(key)
    if ignored:
        message = "These tweaks reach no component, and are ignored: %r"
        logger.warning(message, listing(ignored), extra={"action": "tweak_ignored"})
