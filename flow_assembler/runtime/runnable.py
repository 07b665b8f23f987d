"""Turns a cached graph into one that lfx can run."""

import copy
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from lfx.graph.vertex.param_handler import ParameterHandler
from lfx.services.deps import get_settings_service
from lfx.utils.file_path_security import LocalFileAccessError, is_local_file_access_restricted

from flow_assembler.catalog.components import load_catalog, load_policy
from flow_assembler.model.base import clone
from flow_assembler.model.diagnostics import label
from flow_assembler.model.errors import ArgumentError, RestoreError
from flow_assembler.model.graph import Graph, Json
from flow_assembler.model.overrides import is_file_field
from flow_assembler.model.redaction import scrub, secrets_of
from flow_assembler.model.source import Source
from flow_assembler.pipeline.policy import BlockLists
from flow_assembler.runtime.faults import explain
from flow_assembler.runtime.live_graph import LiveGraph
from flow_assembler.runtime.releases import check_anonymous_run
from flow_assembler.runtime.storage import FolderStorage
from flow_assembler.settings import Settings, env_name, load_settings


class FileRefusedError(RestoreError, LocalFileAccessError):
    """lfx's own refusal, as one of our errors."""


def restore(graph: Graph, user_id: str | None, flow_id: str | None, settings: Settings | None) -> "RunnableGraph":
    if not isinstance(graph, Graph):
        raise ArgumentError("`restore` takes the `graph` of an outcome whose status is `assembled`.")
    settings = settings or load_settings()
    _verify_sources(graph)
    _refuse_blocked(graph, settings)
    runnable = RunnableGraph(flow_id=flow_id, user_id=user_id, instantiate_components=False)
    runnable.assembler_settings = settings
    try:
        runnable.load(graph.to_json())
    except RestoreError:
        raise
    except Exception as error:  # Its settings and its checks for an anonymous user are not known at assembly.
        raise RestoreError(f"lfx refuses the graph: {scrub(str(error), secrets_of(graph))}") from None
    for vertex in runnable.vertices:
        try:
            vertex.instantiate_component(user_id)
        except RestoreError:
            raise
        except (Exception, SystemExit) as error:
            draft = explain(error)
            cause = scrub(draft.cause, secrets_of(graph))
            raise RestoreError(f"{_label(vertex)} {cause}. {draft.hint}") from None
    runnable._instantiate_components_on_initialize = True  # So that a copy has components too.
    return runnable


class RunnableGraph(LiveGraph):
    """Lets lfx bind the parameters: that applies its file checks, and its loops edit the templates as they run."""

    assembler_settings: Settings | None = None

    def bind(self, vertex: Any) -> tuple[dict[str, Any], list[str]]:
        handler = _Handler(vertex, self._settings.storage_root)
        assembled = vertex.assembled
        saved = {name: assembled["params"][name] for name in assembled["overridden"]}
        overrides = {name: param["path" if param["kind"] == "file" else "value"] for name, param in saved.items()}
        # A file that is overridden is never opened, so whose it is does not matter.
        handler.template_dict |= {
            name: handler.template_dict[name] | {"file_path": None, "value": None}
            for name in overrides
            # A table keeps its rows, without which lfx would forget the columns that name variables.
            if name in handler.template_dict and handler.template_dict[name].get("type") != "table"
        }
        incoming = [edge for edge in self.get_vertex_edges(vertex.id, is_source=False) if edge.target_param != "code"]
        try:
            values, load_from_db_fields = handler.process_field_parameters()
            values |= handler.process_runtime_params(overrides)
        except LocalFileAccessError as error:
            raise FileRefusedError(f"{_label(vertex)} has a file that this user may not read: {error}") from None
        return values | handler.process_edge_parameters(incoming), load_from_db_fields

    def admit(self, vertex: Any, source: Source) -> None:
        if not self._settings.allow_custom_components and not load_catalog(self._settings).is_trusted(source.sha256):
            setting = env_name("allow_custom_components")
            raise RestoreError(f"{_label(vertex)} holds code that is not installed here, and {setting} is off.")

    def add_nodes_and_edges(self, nodes: list[Json], edges: list[Json]) -> None:
        check_anonymous_run(self.user_id, {"nodes": nodes, "edges": edges})
        # Components and loops change what they are given. Copies and later iterations start from the original.
        super().add_nodes_and_edges(_copy(nodes), edges)
        self.raw_graph_data = {"nodes": nodes, "edges": edges}

    def _copy_graph(self, memo: Json, *, before_initialize: Callable[[Any], None] | None = None, **options: Any) -> Any:
        def prepare(copied: RunnableGraph) -> None:
            copied.assembler_settings = self.assembler_settings
            if before_initialize:
                before_initialize(copied)

        return super()._copy_graph(memo, before_initialize=prepare, **options)

    @asynccontextmanager
    async def create_subgraph(self, vertex_ids: set[str]) -> AsyncIterator["RunnableGraph"]:
        """A loop's body. lfx hands on the run's state to an empty graph, which then becomes one of ours."""
        async with super().create_subgraph(set()) as subgraph:
            subgraph.__class__ = type(self)
            subgraph.assembler_settings = self.assembler_settings
            subgraph.add_nodes_and_edges(
                [node for node in self._vertices if node["id"] in vertex_ids],
                [edge for edge in self._edges if edge["source"] in vertex_ids and edge["target"] in vertex_ids],
            )
            yield subgraph

    @property
    def _settings(self) -> Settings:
        return self.assembler_settings or load_settings()


class _Handler(ParameterHandler):
    def __init__(self, vertex: Any, storage_root: Path | None) -> None:
        super().__init__(vertex, storage_service=None)
        self._storage_root = storage_root

    @property
    def storage_service(self) -> Any:
        """lfx has a storage service only inside Langflow."""
        if service := super().storage_service:
            return service
        if self._storage_root is None and is_local_file_access_restricted():
            return FolderStorage(Path(get_settings_service().settings.config_dir))
        return FolderStorage(self._storage_root)

    def process_runtime_params(self, params: Json) -> Json:
        """An overriding path is a logical one, like a saved path. lfx resolves it only while access is restricted."""
        processed: Json = super().process_runtime_params(params)
        if not is_local_file_access_restricted():
            for name, paths in params.items():
                field = self.template_dict.get(name, {})
                if paths and is_file_field(field) and isinstance(paths, str | list):
                    is_list = bool(field.get("list")) or isinstance(paths, list)
                    processed[name] = self.process_file_value(paths, is_list=is_list)
        return processed


def _copy(nodes: list[Json]) -> list[Json]:
    try:
        return list(clone(nodes))
    except TypeError:  # An outer loop has put its item into a template.
        return copy.deepcopy(nodes)


def _verify_sources(graph: Graph) -> None:
    intact = {sha256 for sha256, text in graph.sources.items() if Source.of(text).sha256 == sha256}
    for vertex in graph.vertices:
        if vertex.source_sha256 not in intact:
            fault = "has code that does not match its SHA-256" if vertex.source_sha256 else "has no code"
            raise RestoreError(f"{label(vertex.display_name, vertex.id)} {fault}. Assemble the flow again.")


def _refuse_blocked(graph: Graph, settings: Settings) -> None:
    """The entry may come from a worker with a laxer policy."""
    lists = BlockLists(load_policy(settings))
    for vertex in graph.vertices:
        if setting := lists.setting_against({vertex.type}, vertex.display_name, vertex.source_sha256):
            raise RestoreError(f"{label(vertex.display_name, vertex.id)} is blocked here by {env_name(setting)}.")


def _label(vertex: Any) -> str:
    return label(vertex.assembled["display_name"], vertex.id)
