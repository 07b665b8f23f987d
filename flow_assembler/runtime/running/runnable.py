"""Turns a cached graph into one that lfx can run."""

import copy
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractContextManager, asynccontextmanager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, Self
from unicodedata import normalize

from lfx.graph.vertex.param_handler import ParameterHandler
from lfx.services.deps import get_settings_service
from lfx.services.schema import ServiceType
from lfx.utils.file_path_security import LocalFileAccessError, is_local_file_access_restricted
from lfx.utils.flow_validation import is_protected_tweak_field

from flow_assembler.catalog.components import load_catalog, load_policy
from flow_assembler.model.base import clone
from flow_assembler.model.diagnostics import label, quote
from flow_assembler.model.errors import MustPauseError, RestoreError, TweakRefusedError
from flow_assembler.model.graph import Graph, Json
from flow_assembler.model.overrides import is_file_field
from flow_assembler.model.redaction import scrub, scrub_draft, secrets_of
from flow_assembler.model.source import Source
from flow_assembler.pipeline.policy import BlockLists
from flow_assembler.runtime.construction.faults import explain
from flow_assembler.runtime.live_graph import LiveGraph, parse, set_sources_aside
from flow_assembler.runtime.loading.classes import build_class
from flow_assembler.runtime.releases import check_anonymous_run
from flow_assembler.runtime.running import ids, resuming, variables
from flow_assembler.runtime.running.run_scope import RunScope, has_service
from flow_assembler.runtime.running.tweaks import apply_tweaks
from flow_assembler.runtime.storage import FolderStorage
from flow_assembler.settings import Settings, env_name, load_settings


class FileRefusedError(RestoreError, LocalFileAccessError):
    """lfx's own refusal, as one of our errors."""


def restore(
    graph: Graph,
    scope: RunScope,
    *,
    tweaks: Mapping[str, Any] | None,
    stream: bool,
    handles_pauses: bool,
    **names: str | None,
) -> "RunnableGraph":
    _verify_sources(graph)
    _refuse_blocked(graph, scope.settings)
    _refuse_protected_overrides(graph)
    tweaked = graph if tweaks is None and not stream else apply_tweaks(graph, tweaks or {}, stream=stream)
    if tweaked.must_pause and not handles_pauses:
        raise MustPauseError(
            "The flow must pause for a person, at a Human Input or at a tool that needs approval, and `arun` would "
            "go on unapproved. Pass `handles_pauses=True` if your scheduler pauses and resumes runs."
        )

    def secrets() -> set[str]:
        return {*secrets_of(graph), *secrets_of(tweaked), *filter(None, (scope.variables or {}).values())}

    runnable = RunnableGraph(**names, instantiate_components=False)
    runnable.adopt(scope)
    if scope.session_id and runnable.flow_id and not ids.is_uuid(runnable.flow_id):
        # lfx fails on a session's first chat message otherwise. The given id still opens the flow's files.
        runnable.source_flow_id, runnable.flow_id = runnable.flow_id, str(ids.uuid_of(runnable.flow_id))
    try:
        runnable.load(*set_sources_aside(tweaked))
    except RestoreError:
        raise
    except Exception as error:  # Its settings and its checks for an anonymous user are not known at assembly.
        raise RestoreError(f"lfx refuses the graph: {scrub(str(error), secrets())}") from None
    for vertex in runnable.vertices:
        try:
            vertex.instantiate_component(runnable.user_id)
        except RestoreError:
            raise
        except (Exception, SystemExit) as error:
            draft = explain(error)
            cause, hint = scrub_draft(draft.cause, draft.hint, str(vertex.params.get("code")), secrets())
            raise RestoreError(f"{_label(vertex)} {cause}. {hint}") from None
        variables.warn_of_unset(vertex)
    runnable._instantiate_components_on_initialize = True  # So that a copy has components too.
    return runnable


class RunnableGraph(LiveGraph):
    """Lets lfx bind the parameters: that applies its file checks, and its loops edit the templates as they run."""

    _scope: RunScope | None = None

    def adopt(self, scope: RunScope) -> None:
        self._scope = scope
        self.context = scope.context
        self.session_id = scope.session_id or ""

    @property
    def run_scope(self) -> RunScope:
        return self._scope or RunScope(load_settings())

    def in_scope(self) -> AbstractContextManager[None]:
        return self.run_scope.entered()

    def component_user(self, user_id: Any) -> Any:
        return user_id if self.run_scope.variables is None else ids.user_for_lookups(user_id)

    async def prepare_params(self, vertex: Any, params: Json) -> None:
        # Callers replace the context, and a flow's components write to it under names that its author chooses.
        if not self.run_scope.read_environment:
            self.context["no_env_fallback"] = True
        await variables.prepare_params(vertex, params)

    async def arun(self, *arguments: Any, session_id: str | None = None, **options: Any) -> Any:
        return await super().arun(*arguments, session_id=session_id or self.run_scope.session_id, **options)

    def resuming(self) -> AbstractContextManager[None]:
        """Within it, a checkpoint of this graph is resumed as a copy of it, which then takes the checkpoint's state."""
        return resuming.resuming_as(self)

    def build_checkpoint(self) -> Any:
        return super().build_checkpoint().model_copy(update={"flow_payload": resuming.payload_for(self)})

    def class_for(self, source: Source, preferred_name: str | None) -> type:
        return build_class(source, preferred_name, for_run=True, is_shipped=self.is_shipped(source.sha256))

    def is_shipped(self, sha256: str) -> bool:
        return load_catalog(self.run_scope.settings).is_shipped(sha256)

    def bind(self, vertex: Any) -> tuple[dict[str, Any], list[str]]:
        handler = _Handler(vertex, self.run_scope.settings.storage_root)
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
        # `arun` sets the session itself. lfx's other ways of running a graph leave that to their caller.
        if self.session_id and vertex.has_session_id and not values.get("session_id") and not self._is_subgraph:
            values["session_id"] = self.session_id
        bound = [name for name in load_from_db_fields if name not in overrides]
        return values | handler.process_edge_parameters(incoming), bound

    def admit(self, vertex: Any, source: Source) -> None:
        settings = self.run_scope.settings
        if not settings.allow_custom_components and not load_catalog(settings).is_trusted(source.sha256):
            setting = env_name("allow_custom_components")
            raise RestoreError(f"{_label(vertex)} holds code that is not installed here, and {setting} is off.")

    # Components and loops change what they are given. Copies and later iterations start from the original, which is
    # `raw_graph_data`. Few runs read that, so after `load` it is parsed only when one does.

    def load(self, serialized: bytes, sources: Mapping[str, str] | None = None) -> Self:
        self._take_over(**parse(serialized, sources))
        del self.raw_graph_data
        self._loaded = serialized, sources
        return self

    @cached_property
    def raw_graph_data(self) -> Json:  # type: ignore[override]
        return parse(*self._loaded)

    def add_nodes_and_edges(self, nodes: list[Json], edges: list[Json]) -> None:
        self._take_over(_copy(nodes), edges)
        self.raw_graph_data = {"nodes": nodes, "edges": edges}

    def _take_over(self, nodes: list[Json], edges: list[Json]) -> None:
        check_anonymous_run(self.user_id, {"nodes": nodes, "edges": edges})
        super().add_nodes_and_edges(nodes, edges)

    def initialize(self) -> None:
        with self.in_scope():
            super().initialize()

    def _copy_graph(self, memo: Json, *, before_initialize: Callable[[Any], None] | None = None, **options: Any) -> Any:
        def prepare(copied: RunnableGraph) -> None:
            copied.adopt(self.run_scope)
            if before_initialize:
                before_initialize(copied)

        return super()._copy_graph(memo, before_initialize=prepare, **options)

    @asynccontextmanager
    async def create_subgraph(self, vertex_ids: set[str]) -> AsyncIterator["RunnableGraph"]:
        """A loop's body. lfx hands on the run's state to an empty graph, which then becomes one of ours."""
        async with super().create_subgraph(set()) as subgraph:
            subgraph.__class__ = type(self)
            subgraph._scope = self.run_scope
            subgraph.add_nodes_and_edges(
                [node for node in self._vertices if node["id"] in vertex_ids],
                [edge for edge in self._edges if edge["source"] in vertex_ids and edge["target"] in vertex_ids],
            )
            yield subgraph


class _Handler(ParameterHandler):
    def __init__(self, vertex: Any, storage_root: Path | None) -> None:
        super().__init__(vertex, storage_service=None)
        self._storage_root = storage_root

    @property
    def storage_service(self) -> Any:
        """lfx has a storage service only inside Langflow, or if the run's scope has lent it one."""
        if has_service(ServiceType.STORAGE_SERVICE):
            return super().storage_service
        if is_local_file_access_restricted():
            return FolderStorage(Path(get_settings_service().settings.config_dir))
        return FolderStorage(self._storage_root)

    def _file_input_names_from_code(self, code: str) -> Any:
        return read_file_inputs(code)

    def _effective_file_field(self, field_name: str, field: Json) -> Json:
        """Without Langflow's index of components, lfx takes each file input in a source for one of a single file."""
        effective: Json = super()._effective_file_field(field_name, field)
        return effective | {"list": True} if field.get("list") else effective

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


@lru_cache(maxsize=256)
def read_file_inputs(code: str) -> Any:
    """lfx parses each source once to find them, which takes longer than all the rest of a first `restore`."""
    return ParameterHandler._file_input_names_from_code(code) if "FileInput" in normalize("NFKC", code) else frozenset()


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


def _refuse_protected_overrides(graph: Graph) -> None:
    """`with_params` does not know the protected fields of a graph that an earlier release assembled."""
    for vertex in graph.vertices:
        for name in vertex.overridden:
            if is_protected_tweak_field(vertex.type, name, vertex.fields.get(name, {}).get("type", "")):
                subject = f"field {quote(name)} of {label(vertex.display_name, vertex.id)}"
                raise TweakRefusedError(f"The override of {subject} is refused. The field is protected.")


def _label(vertex: Any) -> str:
    return label(vertex.assembled["display_name"], vertex.id)
