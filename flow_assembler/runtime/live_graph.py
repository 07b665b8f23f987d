"""An lfx graph made from an assembled one. It takes our word for the groups, the edges and the cycles."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Self

import orjson
from lfx.graph.edge.base import CycleEdge, Edge
from lfx.graph.vertex.base import Vertex
from lfx.graph.vertex.vertex_types import ComponentVertex, CustomComponentVertex, InterfaceVertex, StateVertex
from lfx.interface.initialize import loading

from flow_assembler.model.base import to_json
from flow_assembler.model.diagnostics import label
from flow_assembler.model.graph import Graph, Json
from flow_assembler.model.source import Source
from flow_assembler.runtime.loading.classes import build_class
from flow_assembler.runtime.loading.copying import quick_copies
from flow_assembler.runtime.releases import graph_class, preferred_class_name
from flow_assembler.settings import MIB

LfxGraph: Any = graph_class()


class _OurVertex(Vertex):
    def parse_data(self) -> None:
        # Without a base type lfx would scan every component that it has, for about 15 s.
        self.base_type: str = self.base_type or "custom_components"
        self.assembled: Json = self.full_data["assembled"]
        super().parse_data()
        self.output = self.data["node"].get("base_classes", [])

    def build_params(self) -> None:
        if not self.updated_raw_params:
            self.params, self.load_from_db_fields = self.graph.bind(self)
            self.raw_params = dict(self.params)

    def instantiate_component(self, user_id: Any = None, event_manager: Any = None) -> None:
        self.custom_component: Any
        if self.custom_component:
            return
        params = loading.get_params(self.params)
        source = Source.of(params.pop("code"))
        self.graph.admit(self, source)
        with quick_copies(), self.graph.in_scope():
            component = self.graph.class_for(source, preferred_class_name(self))(
                _user_id=self.graph.component_user(user_id),
                _parameters=params,
                _vertex=self,
                _tracing_service=None,
                _id=self.id,
            )
        if hasattr(component, "set_event_manager"):
            component.set_event_manager(event_manager)
        self.custom_component = component
        if not self.assembled["cacheable"] and hasattr(component, "get_outputs_map"):
            for output in component.get_outputs_map().values():
                output.cache = False

    def update_raw_params(self, *arguments: Any, **options: Any) -> None:
        with self.graph.in_scope():
            super().update_raw_params(*arguments, **options)

    async def build(self, *arguments: Any, **options: Any) -> Any:
        """Every way of running a graph comes through here."""
        try:
            with self.graph.in_scope():
                return await super().build(*arguments, **options)
        except SystemExit:  # It would end the event loop, and with it every other run.
            raise RuntimeError(f"{label(self.display_name, self.id)} tried to end the process.") from None

    async def _build_results(self, custom_component: Any, custom_params: Json, base_type: str, **options: Any) -> None:
        await self.graph.prepare_params(self, custom_params)
        if self.graph.context.get("no_env_fallback"):  # lfx heeds this only where it has no database.
            options["fallback_to_env_vars"] = False
        await super()._build_results(custom_component, custom_params, base_type, **options)


class AssembledInterfaceVertex(_OurVertex, InterfaceVertex): ...


class AssembledStateVertex(_OurVertex, StateVertex): ...


class AssembledComponentVertex(_OurVertex, ComponentVertex): ...


class AssembledCustomComponentVertex(_OurVertex, CustomComponentVertex): ...


_VERTEX_CLASSES = {
    "interface": AssembledInterfaceVertex,
    "state": AssembledStateVertex,
    "component": AssembledComponentVertex,
    "custom_component": AssembledCustomComponentVertex,
    "base": _OurVertex,
}


class AssembledEdge(Edge):
    def validate_handles(self, source: Vertex, target: Vertex) -> None:
        self.valid_handles = True

    def validate_edge(self, source: Vertex, target: Vertex) -> None:
        self.valid = True
        self.matched_type = self._data["matched_type"]


class AssembledCycleEdge(AssembledEdge, CycleEdge): ...


class LiveGraph(LfxGraph):
    """Subclasses say where a vertex's parameters come from, and which source may run."""

    _indexed: tuple[list[Edge], int, dict[str, list[Edge]]] | None = None

    def load(self, serialized: bytes, sources: Mapping[str, str] | None = None) -> Self:
        """Takes in a graph's JSON. Nothing is shared with the caller, so components may change what they like."""
        self.add_nodes_and_edges(**parse(serialized, sources))
        return self

    def bind(self, vertex: Vertex) -> tuple[dict[str, Any], list[str]]:
        """The vertex's parameters and its `load_from_db` fields."""
        raise NotImplementedError

    def touches_cycle(self, edge: Json) -> bool:
        return edge["source"] in self.cycle_vertices or edge["target"] in self.cycle_vertices

    def admit(self, vertex: Vertex, source: Source) -> None:
        """Raises if the source may not run."""

    def class_for(self, source: Source, preferred_name: str | None) -> type:
        return build_class(source, preferred_name)

    def in_scope(self) -> AbstractContextManager[None]:
        """Entered whenever a vertex binds, constructs or runs."""
        return nullcontext()

    def component_user(self, user_id: Any) -> Any:
        """The user as the components know it."""
        return user_id

    async def prepare_params(self, vertex: Vertex, params: Json) -> None:
        """May change the parameters just before the component runs."""

    def add_nodes_and_edges(self, nodes: list[Json], edges: list[Json]) -> None:
        self._vertices, self._edges = nodes, edges
        self.raw_graph_data = self._graph_data = {"nodes": nodes, "edges": edges}
        self.top_level_vertices = list(dict.fromkeys(node["assembled"]["top_level_id"] for node in nodes))
        self._is_cyclic = None
        # Part of a graph may cut a cycle open, so lfx looks again unless there is none.
        self._cycle_vertices: set[str] | None = None if any(edge["is_cycle"] for edge in edges) else set()
        self.initialize()

    def get_top_level_vertices(self, vertices_ids: Iterable[str]) -> list[str]:
        return [self.get_vertex(vertex_id).assembled["top_level_id"] for vertex_id in vertices_ids]

    def get_vertex_edges(
        self, vertex_id: str, *, is_target: bool | None = None, is_source: bool | None = None
    ) -> list[Edge]:
        """Through an index, where lfx searches all edges for each vertex."""
        if self._indexed is None or self._indexed[0] is not self.edges or self._indexed[1] != len(self.edges):
            index = defaultdict(list)
            for edge in self.edges:
                for end in {edge.source_id, edge.target_id}:
                    index[end].append(edge)
            self._indexed = (self.edges, len(self.edges), index)
        return [
            edge
            for edge in self._indexed[2].get(vertex_id, ())
            if (is_source is not False and edge.source_id == vertex_id)
            or (is_target is not False and edge.target_id == vertex_id)
        ]

    def _create_vertex(self, node: Json) -> Vertex:
        vertex = _VERTEX_CLASSES[node["assembled"]["kind"]](node, graph=self)
        vertex.parent_is_top_level = vertex.parent_node_id == node["assembled"]["top_level_id"]
        return vertex

    def _build_edges(self) -> list[Edge]:
        """In our order, where lfx's is that of a set."""
        built = []
        for edge in self._edges:
            ends = self.get_vertex(edge["source"]), self.get_vertex(edge["target"])
            built.append((AssembledCycleEdge if self.touches_cycle(edge) else AssembledEdge)(*ends, edge))
        return built

    def _set_cache_to_vertices_in_cycle(self) -> None:
        """Each vertex sees to this when it gets its component."""

    _set_cache_if_listen_notify_components = _set_cache_to_vertices_in_cycle


def set_sources_aside(graph: Graph) -> tuple[bytes, dict[str, str]]:
    """The arguments of `load`. Sources are most of a graph's bytes, and as strings they need no copying."""
    return to_json({"vertices": graph.vertices, "edges": graph.edges}), dict(graph.sources)


def parse(serialized: bytes, sources: Mapping[str, str] | None) -> Json:
    """The nodes and edges, as lfx takes them."""
    # orjson reserves 13 times its input, which counts against a child's memory although most is never touched.
    graph = orjson.loads(serialized) if len(serialized) < MIB else json.loads(serialized)
    nodes = [_node(vertex, graph["sources"] if sources is None else sources) for vertex in graph["vertices"]]
    return {"nodes": nodes, "edges": [_edge(edge) for edge in graph["edges"]]}


def _node(vertex: Json, sources: Mapping[str, str]) -> Json:
    data = vertex.pop("node")
    if vertex["source_sha256"]:
        data["node"]["template"]["code"]["value"] = sources[vertex["source_sha256"]]
    node = {"id": vertex["id"], "type": "genericNode", "data": data, "assembled": vertex}
    return node | {"parent_node_id": vertex["parent_id"]} if vertex["parent_id"] else node


def _edge(edge: Json) -> Json:
    handles = edge.pop("handles")
    # lfx's handle models would read these in place of `baseClasses` and `inputTypes`, and nothing has checked them.
    handles["sourceHandle"].pop("base_classes", None)
    handles["targetHandle"].pop("input_types", None)
    if "name" in handles["targetHandle"]:
        handles["targetHandle"].setdefault("output_types", [])
    if handles["sourceHandle"]["dataType"] == "GroupNode":  # lfx would cut the output's name.
        handles["sourceHandle"]["dataType"] = "Component"
    return edge | {"data": handles}
