"""The assembled graph: what the cache holds and `restore` runs."""

import json
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field

from flow_assembler.model.base import Model, clone
from flow_assembler.model.errors import ArgumentError
from flow_assembler.version import FORMAT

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
    node: Json = Field(repr=False, description="The saved node's `data`, less its code and help texts, for lfx.")


class Edge(Model):
    source: str
    output: str | None
    target: str
    param: str
    matched_type: str
    is_cycle: bool
    handles: Json = Field(repr=False, description="The two handles, after group expansion and repair, for lfx.")


class Graph(Model):
    format: Literal[1] = FORMAT
    vertices: list[Vertex]
    edges: list[Edge]
    predecessor_map: dict[str, list[str]]
    successor_map: dict[str, list[str]]
    in_degree_map: dict[str, int]
    parent_child_map: dict[str, list[str]] = Field(description="Each group's members, nested groups among them.")
    cycle_vertices: list[str]
    terminal_vertices: list[str]
    layers: list[list[str]] = Field(description="An order to start vertices in. Each cycle lies within one layer.")
    input_vertices: list[str]
    output_vertices: list[str]
    state_vertices: list[str]
    session_id_vertices: list[str]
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

    def with_params(self, vertex_id: str, values: Mapping[str, Any], *, overwrite: bool = False) -> "Overridden":
        """A new graph with run-time values on one vertex, and the names that were dropped.

        An update that touches a linked parameter is dropped whole. Unknown names are dropped unless `overwrite`
        is set; `code` always is, since the policy has judged only the saved code.
        """
        old = self.vertex(vertex_id)
        if any(isinstance(old.params.get(name), LinkParam) for name in values):
            return Overridden(self, list(values))
        kept = [name for name in values if name != "code" and (overwrite or name in old.params)]
        params = {name: _override(old.params.get(name), _json_copy(name, values[name])) for name in kept}
        changes = {
            "params": old.params | params,
            "overridden": sorted({*old.overridden, *kept}),
            "unconverted": [name for name in old.unconverted if name not in params],
        }
        vertices = [old.model_copy(update=changes) if vertex is old else vertex for vertex in self.vertices]
        return Overridden(
            self.model_copy(update={"vertices": vertices}), [name for name in values if name not in params]
        )


class Overridden(NamedTuple):
    graph: Graph
    dropped: list[str]


def _json_copy(name: str, value: Any) -> Any:
    # orjson would write NaN as null and a date as text, and the component would get a value that nobody gave.
    try:
        json.dumps(value, allow_nan=False)
        return clone(value)
    except (TypeError, ValueError, RecursionError):
        raise ArgumentError(f"The override of {name!r} is no JSON value.") from None


def _override(old: Param | None, value: Any) -> Param:
    paths = value if isinstance(value, list) else [value]
    if isinstance(old, FileParam) and all(isinstance(path, str) for path in paths):
        return FileParam(path=value)
    return ValueParam(value=value)
