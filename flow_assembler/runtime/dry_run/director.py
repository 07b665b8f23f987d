"""One dry run: starts it as Langflow's `/run` would, and keeps track of what each vertex got and how it fared."""

import asyncio
import traceback
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.dry_run import DryRunLog, Why
from flow_assembler.model.graph import Json
from flow_assembler.model.stand_ins import FLOW_ID, IS_EXPLAINED, SAMPLE, STANDS_IN
from flow_assembler.runtime.construction.faults import linked_errors
from flow_assembler.runtime.dry_run import results, transcript
from flow_assembler.runtime.dry_run.blame import Failure, Origin
from flow_assembler.runtime.dry_run.contacts import Contact, Contacts
from flow_assembler.runtime.dry_run.graph import Absent, DryGraph, give_outputs
from flow_assembler.runtime.dry_run.samples import sample_of_schema, sample_of_type
from flow_assembler.runtime.dry_run.world import stand_in_world, upload
from flow_assembler.runtime.running.run_scope import RunScope
from flow_assembler.settings import Settings

_USER_ID = "00000000-0000-4000-8000-000000005e12"
_BY_CERTAINTY: list[Origin] = ["exact", "sampled", "unknown"]
_INPUTS_FIELDS = ("input_value", "data", "files")
_MOST_ROUNDS = 30
# Code that names one of these may get values from beside its edges.
_SIDE_CHANNELS = ("ctx", ".graph", "_vertex", "cache", "random", "now(", "today(", "time(", "uuid")


class _EndlessError(Exception):
    """A cycle goes on, perhaps only since the model always answers the same."""


class Director:
    def __init__(self, folder: Path, contacts: Contacts, is_shipped: Callable[[str], bool]) -> None:
        self._folder, self._contacts, self._is_shipped = folder, contacts, is_shipped
        self._vertices: dict[str, Json] = {}
        self._endings: dict[str, Why | None] = {}  # None if it ran.
        self._faults: dict[str, list[DiagnosticDraft]] = {}
        self._origins: dict[str, Origin] = {}  # Of each vertex's outputs.
        self._schema_keys: dict[str, set[str]] = {}
        self._stopped: dict[str, set[str | None]] = defaultdict(set)
        self._behind_branch: set[str] = set()
        self._in_tool: set[str] = set()
        self._without_stand_in: set[str] = set()
        self._rounds = Counter[str]()
        self._answers: dict[str, str] = {}

    def run(self, serialized: bytes, settings: Settings) -> None:
        with stand_in_world(self._folder, self._contacts):
            own = {"director": self, "is_shipped": staticmethod(self._is_shipped)}
            graph_class: Any = type("Graph", (DryGraph,), own)  # A loop's body gets its graph's class.
            graph = graph_class(flow_id=FLOW_ID, user_id=_USER_ID, flow_name="Dry run", instantiate_components=False)
            graph.adopt(RunScope(settings, {}, FLOW_ID))
            graph.persist_messages = False
            graph.load(serialized)
            self._vertices = {vertex.id: vertex.assembled for vertex in graph.vertices}
            self._upload_files()
            graph._instantiate_components_in_vertices()
            with suppress(Exception):  # The inspections know what stops a run between its vertices.
                asyncio.run(graph.arun([{"input_value": SAMPLE}], types=["chat"]))

    def log(self, rest: Why = "not-started") -> DryRunLog:
        endings = {vertex_id: self._endings.get(vertex_id, rest) for vertex_id in self._vertices}
        return DryRunLog(
            not_reached={key: why for key, why in endings.items() if why},
            faults=dict(self._faults),
            calls=list(self._contacts.calls),
            answers=dict(self._answers),
        )

    def construct(self, vertex: Any) -> None:
        try:
            vertex.instantiate_component(_USER_ID)
        except BaseException:  # Its construction has told why.
            self._endings[vertex.id] = self._contacts.now.lacked or "machine"

    def stopped(self, vertex_id: str, output: str | None) -> None:
        self._stopped[vertex_id].add(output)

    def cut_short(self, vertex_id: str) -> None:
        self._origins[vertex_id] = _least_certain(self._origins[vertex_id], "sampled")

    async def build(self, vertex: Any, build: Callable[[], Awaitable[Any]]) -> None:
        self._rounds[vertex.id] += 1
        if self._rounds[vertex.id] > _MOST_ROUNDS and not vertex.graph._is_subgraph:
            raise _EndlessError
        origins, sources = self._origins_of_inputs(vertex), set(_sources(vertex.assembled))
        self._origins[vertex.id] = _least_certain(*origins.values())
        if vertex.is_loop and origins.get("data") == "unknown":  # It may have no item.
            self._behind_branch.add(vertex.id)
        if any(source in self._behind_branch or source in self._stopped for source in sources):
            self._behind_branch.add(vertex.id)
        outer, self._contacts.now = self._contacts.now, Contact()
        try:
            why = "stand-in" if sources & self._without_stand_in else await self._attempt(vertex, build, origins)
        finally:
            contact, self._contacts.now = self._contacts.now, outer
        if self._endings.get(vertex.id) != "failed":
            self._endings[vertex.id] = why
        self._settle_outputs(vertex, contact, is_reached=why is None)
        if why is None and (faults := list(self._faults_in_results(vertex))):
            self._faults.setdefault(vertex.id, faults)
        if why is None and vertex.is_output:
            self._answers[vertex.id] = transcript.answer(vertex)

    def _faults_in_results(self, vertex: Any) -> Iterator[DiagnosticDraft]:
        yield from results.refused_tool_names(vertex)
        if self._origins[vertex.id] == "exact":
            yield from results.errors_given(vertex)
        links = {name: param["sources"] for name, param in vertex.assembled["params"].items() if "sources" in param}
        fixed = [name for name, sources in links.items() if all(map(self._has_fixed_keys, sources))]
        yield from results.gaps_in_template(vertex, fixed)

    def _has_fixed_keys(self, vertex_id: str) -> bool:
        is_from_schema = self._schema_keys.get(vertex_id) and self._vertices[vertex_id]["type"] == "StructuredOutput"
        return bool(is_from_schema) or self._origins.get(vertex_id) == "exact"

    async def _attempt(
        self, vertex: Any, build: Callable[[], Awaitable[Any]], origins: dict[str, Origin]
    ) -> Why | None:
        if isinstance(vertex.custom_component, Absent | None):  # On a cycle, it gets another try.
            vertex.custom_component = None
            self.construct(vertex)
        if (component := vertex.custom_component) is None:
            return self._endings[vertex.id]
        try:
            await build()
        except BaseException as error:
            return self._judge(vertex, component, error, origins)
        why = self._contacts.now.lacked
        if not (why or self._is_shipped(vertex.assembled["source_sha256"])):
            why = await self._call_tools(vertex, origins)
        return why

    async def _call_tools(self, vertex: Any, origins: dict[str, Origin]) -> Why | None:
        """The stand-in model calls none, and a tool's fault is an answer to the model, which ends no run."""
        for tool in results.tools_of(vertex) if "component_as_tool" in vertex.results else ():
            self._contacts.now = Contact()
            try:
                schema = tool.get_input_jsonschema()
                await tool.model_copy(update={"handle_tool_error": False}).ainvoke(sample_of_schema(schema, schema))
            except BaseException as error:
                self._in_tool.add(vertex.id)
                self._contacts.now.model_answered = True
                arguments: dict[str, Origin] = dict.fromkeys(tool.args, "sampled")
                return self._judge(vertex, _component_in(error, vertex.custom_component), error, origins | arguments)
        return None

    def _judge(self, vertex: Any, component: Any, error: BaseException, origins: dict[str, Origin]) -> Why:
        if vertex.data.get(IS_EXPLAINED):
            return self._contacts.now.lacked or "failed"
        tables = [name for name, value in vertex.params.items() if self._is_table_in_schema(vertex, name, value)]
        source = vertex.data["node"]["template"]["code"]["value"]
        verdict = Failure(error, component, source, vertex.params, origins, tables, self._contacts.now).judge()
        if isinstance(verdict, str):
            return verdict
        is_certain = verdict.fails_vertex and vertex.id not in self._behind_branch | self._in_tool
        self._faults.setdefault(vertex.id, [verdict.model_copy(update={"fails_vertex": is_certain})])
        return "failed"

    def _is_table_in_schema(self, vertex: Any, name: str, value: Any) -> bool:
        sources = vertex.assembled["params"].get(name, {}).get("sources", ())
        keys = {key for source in sources for key in self._schema_keys.get(source, ())}
        columns = results.columns_of(value)
        return bool(keys and columns) and keys.issuperset(set(columns) - {results.SEVERAL_ANSWERS})

    def _origins_of_inputs(self, vertex: Any) -> dict[str, Origin]:
        """Those that are not exact."""
        origins: dict[str, Origin] = {}
        from_the_request = ("session_id", *(_INPUTS_FIELDS if vertex.is_input else ()))
        for name, field in vertex.data["node"]["template"].items():
            if sources := vertex.assembled["params"].get(name, {}).get("sources"):
                origins[name] = _least_certain(*(self._origins.get(source, "unknown") for source in sources))
            elif name in from_the_request or (isinstance(field, dict) and field.get(STANDS_IN)):
                origins[name] = "sampled"
        return {name: origin for name, origin in origins.items() if origin != "exact"}

    def _settle_outputs(self, vertex: Any, contact: Contact, *, is_reached: bool) -> None:
        stopped = self._stopped.get(vertex.id, set())
        declared = {each["name"]: each for each in vertex.outputs if each["name"] in vertex.edges_source_names}
        has_tools = isinstance(vertex.results.get("component_as_tool"), list)
        replaced = [name for name in declared if not (is_reached or has_tools) or stopped & {name, None}]
        if replaced or not is_reached:
            tool_name = f"tool_{list(self._vertices).index(vertex.id)}"
            values = {name: sample_of_type(declared[name].get("types") or [], tool_name) for name in replaced}
            give_outputs(vertex, values)
            self._without_stand_in |= {vertex.id} if any(value is None for value in values.values()) else set()
        code = vertex.data["node"]["template"]["code"]["value"]
        is_sampled = contact.peeked_at or contact.model_answered or any(word in code for word in _SIDE_CHANNELS)
        own: Origin = "unknown" if replaced or contact.code_peeked else "sampled" if is_sampled else "exact"
        self._origins[vertex.id] = _least_certain(self._origins[vertex.id], own)
        self._schema_keys[vertex.id] = set() if replaced else contact.schema_keys | results.fixed_columns(vertex)

    def _upload_files(self) -> None:
        for vertex in self._vertices.values():
            for path in (each["path"] for each in vertex["params"].values() if each["kind"] == "file"):
                for each in [path] if isinstance(path, str) else path:
                    upload(self._folder, each)


def _least_certain(*origins: Origin) -> Origin:
    return max(origins, key=_BY_CERTAINTY.index, default="exact")


def _sources(vertex: Json) -> list[str]:
    return [source for param in vertex["params"].values() for source in param.get("sources", ())]


def _component_in(error: BaseException, original: Any) -> Any:
    """lfx runs a tool on a copy of its component."""
    frames = (frame for link in linked_errors(error) for frame, _ in traceback.walk_tb(link.__traceback__))
    return next((own for frame in frames if type(own := frame.f_locals.get("self")) is type(original)), original)
