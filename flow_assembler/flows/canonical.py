"""The flow with the canvas taken out, and its hash.

The pipeline reads the very bytes that were hashed and nothing else. That is why equal hashes mean equal graphs.
"""

import contextlib
import hashlib
from dataclasses import dataclass
from typing import Any

import orjson

from flow_assembler.flows import limits
from flow_assembler.flows.reading import Flow, SavedFlow, at, inner_flow, read_flow
from flow_assembler.model.graph import Json
from flow_assembler.settings import Settings, load_settings

_NODE_CANVAS = frozenset(
    {"position", "positionAbsolute", "width", "height", "measured", "style", "className", "zIndex"}
    | {"selected", "dragging", "resizing"}
)
_EDGE_CANVAS = frozenset(
    {"id", "type", "selected", "animated", "className", "style", "zIndex", "markerStart", "markerEnd"}
)


@dataclass(frozen=True)
class CanonicalFlow:
    name: str | None
    hash: str
    data: bytes


def flow_hash(flow: Flow, *, settings: Settings | None = None) -> str:
    """The SHA-256 of all that can affect the flow's graph. Raises `FlowError` for input that is no flow."""
    return canonicalize(flow, settings or load_settings()).hash


def canonicalize(flow: Flow, settings: Settings) -> CanonicalFlow:
    return canonicalize_saved(read_flow(flow, settings), settings)


def canonicalize_saved(saved: SavedFlow, settings: Settings) -> CanonicalFlow:
    data = _Stripper(settings).flow(saved.nodes, saved.edges, depth=0)
    return CanonicalFlow(saved.name, hashlib.sha256(data).hexdigest(), data)


def join_lines(code: Any) -> Any:
    """Langflow's downloads split code into lines."""
    if isinstance(code, list) and all(isinstance(line, str) for line in code):
        return "\n".join(code)
    return code


class _Stripper:
    """Edits the parsed flow in place, counting its parts against the limits. Faults are left for the pipeline."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._vertices = self._groups = self._edges = self._fields = 0

    def flow(self, nodes: list[Any], edges: list[Any], depth: int) -> bytes:
        limits.enforce("max_group_depth", depth, self._settings)
        self._edges += len(edges)
        limits.enforce("max_edges", self._edges, self._settings)
        stripped = {
            "nodes": [self._node(node, depth) for node in nodes if at(node, "type") != "noteNode"],
            "edges": [strip_edge(edge) for edge in edges],
        }
        return orjson.dumps(stripped, option=orjson.OPT_SORT_KEYS)

    def _node(self, node: Any, depth: int) -> Any:
        data = at(node, "data")
        component = at(data, "node")
        if inner := inner_flow(node):
            self._groups += 1
            component["flow"] = {"data": orjson.Fragment(self.flow(inner["nodes"], inner["edges"], depth + 1))}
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
            _settle_values(template)
        return _without(node, _NODE_CANVAS)


def _settle_values(template: Json) -> None:
    for field in template.values():
        if type(field) is dict and type(value := field.get("value")) in (list, dict):
            if field.get("type") == "code":
                value = join_lines(value)
            # Written ahead, so that the sorting of keys spares it: a table's column order is its keys' order.
            field["value"] = orjson.Fragment(orjson.dumps(value))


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
