"""The flow with the canvas taken out, and its hash.

The pipeline reads what was hashed and nothing else. That is why equal hashes mean equal graphs.
"""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import orjson

from flow_assembler.flows import limits
from flow_assembler.flows.reading import Flow, SavedFlow, at, inner_flow, read_flow
from flow_assembler.model.graph import Json
from flow_assembler.model.source import Source
from flow_assembler.settings import Settings, load_settings

_NODE_CANVAS = frozenset(
    {"position", "positionAbsolute", "width", "height", "measured", "style", "className", "zIndex"}
    | {"selected", "dragging", "resizing"}
)
_EDGE_CANVAS = frozenset(
    {"id", "type", "selected", "animated", "className", "style", "zIndex", "markerStart", "markerEnd"}
)
_GAP = b"\0"  # JSON never holds this byte.


class CanonicalNode(NamedTuple):
    # Parsed, but for values that are lists or objects. Its fields are in order; no other order of keys may count.
    saved: Any
    data: bytes  # With sorted keys, and a gap for the source.
    source: Source | None

    def with_source(self, json: bytes) -> bytes:
        return self.data.replace(_GAP, json, 1)


@dataclass(frozen=True)
class CanonicalFlow:
    name: str | None
    hash: str
    nodes: list[CanonicalNode]
    edges: bytes

    def outline(self) -> Json:
        """For the steps that read no value. They may change the groups and the edges, but no other node."""
        nodes = [orjson.loads(each.data) if _holds_flow(each.saved) else each.saved for each in self.nodes]
        return {"nodes": nodes, "edges": orjson.loads(self.edges)}

    def parsed(self) -> Any:
        return orjson.loads(b"".join(_pieces(self.nodes, self.edges)))


def flow_hash(flow: Flow, *, settings: Settings | None = None) -> str:
    """The SHA-256 of all that can affect the flow's graph. Raises `FlowError` for input that is no flow."""
    return canonicalize(flow, settings or load_settings()).hash


def canonicalize(flow: Flow, settings: Settings) -> CanonicalFlow:
    return canonicalize_saved(read_flow(flow, settings), settings)


def canonicalize_saved(saved: SavedFlow, settings: Settings) -> CanonicalFlow:
    nodes, edges = _Stripper(settings).flow(saved.nodes, saved.edges, depth=0)
    digest = hashlib.sha256()
    for piece in _pieces(nodes, edges):
        digest.update(piece)
    return CanonicalFlow(saved.name, digest.hexdigest(), nodes, edges)


def join_lines(code: Any) -> Any:
    """Langflow's downloads split code into lines."""
    if isinstance(code, list) and all(isinstance(line, str) for line in code):
        return "\n".join(code)
    return code


class NodeWriter:
    """Sources are most of a flow, and a large one repeats a few. So each is set aside, and kept once."""

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}

    def write(self, node: Any) -> CanonicalNode:
        if not isinstance(template := at(node, "data", "node", "template"), dict):
            return CanonicalNode(node, _sorted_json(node), None)
        code: Any = template.get("code")
        source = None
        for name, field in template.items():
            if type(field) is dict and type(value := field.get("value")) in (list, dict):
                # Written ahead, so that the sorting of keys spares it: a table's column order is its keys' order.
                template[name] = field | {"value": orjson.Fragment(orjson.dumps(value))}
        if isinstance(text := at(code, "value"), str) and not _holds_flow(node):
            source = self._sources.get(text) or self._sources.setdefault(text, Source.of(text))
            code["value"], template["code"] = source.text, code | {"value": orjson.Fragment(_GAP)}
        data = _sorted_json(node)
        if code:
            template["code"] = code
        return CanonicalNode(node, data, source)


class _Stripper:
    """Edits the parsed flow in place, counting its parts against the limits. Faults are left for the pipeline."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._writer = settings, NodeWriter()
        self._vertices = self._groups = self._edges = self._fields = 0

    def flow(self, nodes: list[Any], edges: list[Any], depth: int) -> tuple[list[CanonicalNode], bytes]:
        limits.enforce("max_group_depth", depth, self._settings)
        self._edges += len(edges)
        limits.enforce("max_edges", self._edges, self._settings)
        written = [self._writer.write(self._node(node, depth)) for node in nodes if at(node, "type") != "noteNode"]
        return written, _sorted_json([strip_edge(edge) for edge in edges])

    def _node(self, node: Any, depth: int) -> Any:
        data = at(node, "data")
        component = at(data, "node")
        if inner := inner_flow(node):
            self._groups += 1
            pieces = _pieces(*self.flow(inner["nodes"], inner["edges"], depth + 1))
            component["flow"] = {"data": orjson.Fragment(b"".join(pieces))}
        else:
            self._vertices += 1
        limits.enforce("max_vertices", max(self._vertices, self._groups), self._settings)

        template, outputs = at(component, "template"), at(component, "outputs")
        self._fields += sum(len(part) for part in (template, outputs) if isinstance(part, dict | list))
        limits.enforce("max_fields", self._fields, self._settings)
        for part in (data, component, template):
            if isinstance(part, dict):
                for key in [key for key in part if key.startswith("_frontend_node_") or key == "is_refresh"]:
                    if not (inner and part is template) or isinstance(part[key], dict):  # There lfx fails on a flag.
                        del part[key]
        if isinstance(template, dict):
            component["template"] = dict(sorted(template.items()))
            for field in template.values():
                if type(field) is dict and field.get("type") == "code" and "value" in field:
                    field["value"] = join_lines(field["value"])
        return _without(node, _NODE_CANVAS)


def _pieces(nodes: list[CanonicalNode], edges: bytes) -> Iterator[bytes]:
    """The flow's JSON."""
    json_of = cache(orjson.dumps)
    yield b'{"edges":%b,"nodes":[' % edges
    for number, node in enumerate(nodes):
        yield b"," if number else b""
        yield node.with_source(json_of(node.source.text)) if node.source else node.data
    yield b"]}"


def _holds_flow(node: Any) -> bool:
    return bool(at(node, "data", "node", "flow"))


def _sorted_json(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def strip_edge(edge: Any) -> Any:
    edge = _without(edge, _EDGE_CANVAS)
    for side in ("sourceHandle", "targetHandle"):
        # The editor writes a handle as JSON with œ for the quote, spaced differently from release to release.
        if isinstance(text := at(edge, side), str) and text.startswith("{") and text.count("{") + text.count("[") < 10:
            with contextlib.suppress(orjson.JSONDecodeError):
                edge[side] = orjson.loads(text.replace("œ", '"'))
    return edge


def _without(value: Any, keys: frozenset[str]) -> Any:
    return {key: item for key, item in value.items() if key not in keys} if isinstance(value, dict) else value
