"""The assembled graph: what the cache holds and `restore` runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import orjson
from pydantic import Field

from flow_assembler.model.base import Model
from flow_assembler.model.errors import ArgumentError
from flow_assembler.model.overrides import deliverable, is_file_field, json_copy

Json = dict[str, Any]
Kind = Literal["interface", "state", "component", "custom_component", "base"]


class ValueParam(Model):
    kind: Literal["value"] = "value"
    value: Any = Field(repr=False)


class FileParam(Model):
    kind: Literal["file"] = "file"
    path: str | list[str] = Field(description="The logical path, as saved.")


class LinkParam(Model):
    kind: Literal["link"] = "link"
    sources: list[str] = Field(description="Vertex ids, in edge order.")
    key: str | None = Field(None, description="For a one-key dict: the key around the upstream result.")


Param = Annotated[ValueParam | FileParam | LinkParam, Field(discriminator="kind")]


class LiveOutput(Model):
    name: str
    method: str | None
    types: list[str]


class Component(Model):
    """What the live instance showed."""

    class_name: str
    inputs: list[str]
    outputs: list[LiveOutput]


class Vertex(Model):
    id: str
    type: str
    kind: Kind
    display_name: str
    parent_id: str | None
    top_level_id: str
    frozen: bool
    params: dict[str, Param]
    load_from_db_fields: list[str]
    component: Component | None = None
    source_sha256: str | None = Field(description="The key of this vertex's code in the graph's `sources`.")
    cacheable: bool = Field(description="False on a cycle, and anywhere in a flow with Listen or Notify.")
    unconverted: list[str] = Field(description="Params kept as saved, since their converted form is no JSON value.")
    overridden: list[str] = Field(default_factory=list, description="Params that `with_params` has set.")
    protected: list[str] = Field(
        default_factory=list, description="Fields that lfx lets no run set, besides those of the type `code`."
    )
    node: Json = Field(repr=False, description="The saved node's `data`, less its code and help texts, for lfx.")

    @property
    def fields(self) -> dict[str, Json]:
        """The fields of its template, as saved."""
        return {name: field for name, field in self.node["node"]["template"].items() if isinstance(field, dict)}

    def with_fields(self, fields: Mapping[str, Json], **changes: Any) -> "Vertex":
        """A copy in whose template these fields are replaced."""
        component = self.node["node"] | {"template": self.node["node"]["template"] | fields}
        return self.model_copy(update={"node": self.node | {"node": component}} | changes)


class Group(Model):
    """What a tweak needs to know of a group."""

    id: str
    display_name: str
    position: int = Field(description="Its place among the nodes beside it, from 0.")
    fields: dict[str, Json] = Field(description="Without their values. A field's `proxy` names the member's field.")


class Edge(Model):
    source: str
    output: str | None
    target: str
    param: str
    matched_type: str
    is_cycle: bool
    handles: Json = Field(repr=False, description="The two handles, after group expansion and repair, for lfx.")


def _must_pause(graph: Json) -> bool:
    """Worked out from the rest, so a graph that was stored without the flag has it too."""
    return any(
        (vertex.type == "HumanInput" and graph.get("successor_map", {}).get(vertex.id)) or _asks_approval(vertex)
        for vertex in graph.get("vertices", ())
    )


def _asks_approval(vertex: Vertex) -> bool:
    field = vertex.node["node"]["template"].get("tools_metadata")
    tools = field.get("value") if isinstance(field, dict) else None
    return isinstance(tools, list) and any(isinstance(tool, dict) and tool.get("approval_actions") for tool in tools)


class Graph(Model):
    format: Literal[1] = 1
    vertices: list[Vertex]
    edges: list[Edge]
    predecessor_map: dict[str, list[str]]
    successor_map: dict[str, list[str]]
    in_degree_map: dict[str, int]
    parent_child_map: dict[str, list[str]] = Field(description="Each group's members, nested groups among them.")
    groups: list[Group] | None = Field(None, description="Outermost first. Null if an earlier release stored it.")
    cycle_vertices: list[str]
    terminal_vertices: list[str]
    layers: list[list[str]] = Field(description="An order to start vertices in. Each cycle lies within one layer.")
    input_vertices: list[str]
    output_vertices: list[str]
    state_vertices: list[str]
    session_id_vertices: list[str]
    must_pause: bool = Field(
        default_factory=_must_pause,
        description="A run has to wait for a person: at a connected Human Input, or at a tool that needs approval.",
    )
    sources: dict[str, str] = Field(repr=False, description="Component code by its SHA-256.")

    def vertex(self, vertex_id: str) -> Vertex:
        for vertex in self.vertices:
            if vertex.id == vertex_id:
                return vertex
        raise ArgumentError(f"The graph has no vertex {vertex_id!r}.")

    def fold(self, vertex_ids: Iterable[str]) -> list[str]:
        """The top-level nodes that these vertices show as on the canvas, each once."""
        top_level = {vertex.id: vertex.top_level_id for vertex in self.vertices}
        try:
            return list(dict.fromkeys(top_level[vertex_id] for vertex_id in vertex_ids))
        except KeyError as error:
            raise ArgumentError(f"The graph has no vertex {error}.") from None

    def with_vertices(self, changed: Mapping[str, Vertex]) -> "Graph":
        """A copy in which these vertices replace those with the same ids."""
        changes: Json = {"vertices": [changed.get(vertex.id, vertex) for vertex in self.vertices]}
        return self.model_copy(update=changes | {"must_pause": _must_pause(vars(self) | changes)})

    def with_params(self, vertex_id: str, values: Mapping[str, Any], *, overwrite: bool = False) -> "Overridden":
        """A new graph with run-time values on one vertex, and the names that were dropped.

        An update that touches a linked parameter is dropped whole. Unknown names are dropped unless `overwrite`
        is set. Code and the fields that lfx protects always are, since the policy has judged only what was saved.
        Raises `ArgumentError` for a value that would not reach the component.
        """
        old = self.vertex(vertex_id)
        if any(isinstance(old.params.get(name), LinkParam) for name in values):
            return Overridden(self, list(values))
        fields = old.fields
        protected = {"code", *old.protected, *(name for name, field in fields.items() if field.get("type") == "code")}
        kept = {
            name: deliverable(name, fields.get(name, {}), json_copy(f"The override of {name!r}", value))
            for name, value in values.items()
            if name not in protected and (overwrite or name in old.params)
        }
        new = old.with_fields(
            # In the template too, which is what `must_pause` and lfx's checkpoints read.
            {name: _holding(fields[name], value) for name, value in kept.items() if name in fields},
            params=old.params | {name: _override(old.params.get(name), value) for name, value in kept.items()},
            overridden=sorted({*old.overridden, *kept}),
            unconverted=[name for name in old.unconverted if name not in kept],
            load_from_db_fields=[name for name in old.load_from_db_fields if name not in kept],
        )
        return Overridden(self.with_vertices({vertex_id: new}), [name for name in values if name not in kept])


@dataclass(frozen=True)
class StoredGraph:
    """A worker stores the vertices as their records have them, so the `Graph` is made only for whoever asks."""

    maps: Json
    vertices: Mapping[str, Json | bytes]

    @property
    def fields(self) -> Json:
        vertices = [orjson.Fragment(each) if isinstance(each, bytes) else each for each in self.vertices.values()]
        return self.maps | {"vertices": vertices}

    @cached_property
    def model(self) -> Graph:
        return Graph.model_validate(self.maps | {"vertices": list(map(self.vertex, self.vertices))})

    def vertex(self, vertex_id: str) -> Json:
        return orjson.loads(each) if isinstance(each := self.vertices[vertex_id], bytes) else each


class Overridden(NamedTuple):
    graph: Graph
    dropped: list[str]


def _holding(field: Json, value: Any) -> Json:
    return field | {"file_path" if is_file_field(field) else "value": value, "load_from_db": False}


def _override(old: Param | None, value: Any) -> Param:
    paths = value if isinstance(value, list) else [value]
    if isinstance(old, FileParam) and all(isinstance(path, str) for path in paths):
        return FileParam(path=value)
    return ValueParam(value=value)
