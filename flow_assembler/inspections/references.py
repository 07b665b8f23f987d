"""Lists what a flow refers to outside its JSON, and whether every run needs it."""

from collections.abc import Iterator
from typing import Any

from flow_assembler.catalog.packages import comes_with_lfx, package_of
from flow_assembler.inspections.inspected import InspectedFlow
from flow_assembler.inspections.models import chosen_models
from flow_assembler.inspections.packages import run_imports
from flow_assembler.model.diagnostics import Report, shorten
from flow_assembler.model.graph import Json
from flow_assembler.model.redaction import is_secret
from flow_assembler.model.references import (
    MOST_LISTED,
    FlowReference,
    NamedReference,
    ProviderReference,
    Reference,
    References,
    VariableReference,
)
from flow_assembler.model.usage import public_name
from flow_assembler.pipeline.policy import BLANK_TYPE
from flow_assembler.pipeline.vertices import VertexDraft

_LONGEST_NAME = 1024
# lfx hands a field None for a variable that it cannot find, and these inputs raise on None.
_REFUSING_NONE = ("MessageInput", "MessageTextInput", "MultilineInput", "MultilineSecretInput", "QueryInput")
_REFUSING_CREDENTIALS = ("StrInput", *_REFUSING_NONE)
# For each component that runs a flow: the field with its name, and what joins a vertex to its field or output.
_CALLERS = {"RunFlow": ("flow_name_selected", "~"), "SubFlow": ("flow_name", "|"), "FlowTool": ("flow_name", "|")}
_BASES = {"knowledge_base": "knowledge-base", "memory_base": "memory-base"}
_READING_FILES = ("CSVtoData", "JSONtoData")


def references_of(flow: InspectedFlow, report: Report) -> References:
    """`report` holds the dry run's faults already."""
    doubts = {(found.vertex_id, found.field) for found in report if found.code == "required-input-missing"}
    doubts |= {(found.vertex_id, None) for found in report if found.code == "dry-run-failed"}
    items = [each for vertex in flow.vertices.values() for each in _Lister(flow, vertex).all(doubts)]
    items = [each for each in items if len(each.name) <= _LONGEST_NAME]
    ends = [name for name, vertex in flow.vertices.items() if vertex.is_input or vertex.is_output]
    return References(items=sorted(items, key=lambda each: not each.needed)[:MOST_LISTED], ends=ends[:MOST_LISTED])


class _Lister:
    def __init__(self, flow: InspectedFlow, vertex: VertexDraft) -> None:
        self._flow, self._vertex, self._node = flow, vertex, vertex.node
        self._binding = flow.bindings[vertex.node.id]
        self._code = vertex.source.text if vertex.source else ""

    def all(self, doubts: set[tuple[str | None, str | None]]) -> Iterator[Reference]:
        for name, field in self._node.fields.items():
            param = self._binding.params.get(name, {})
            if name in self._binding.load_from_db_fields:
                yield from self._variable(name, field)
            elif param.get("kind") == "file":
                yield from self._files(name, field, param["path"])
            elif value := param.get("value"):
                yield from self._chosen(name, field, value)
            elif doubts & {(self._node.id, name), (self._node.id, None)} and (label := self._label_if_empty(name)):
                yield NamedReference(kind="empty-field", **self._at(name, label, needed=False))
        yield from self._providers()
        yield from self._call()
        yield from self._modules()

    def _variable(self, name: str, field: Json) -> Iterator[Reference]:
        if not (isinstance(variable := field.get("value"), str) and variable):
            return
        is_built, input_type = self._flow.schedule.always_builds(self._vertex), field.get("_input_type")
        # The code's inputs check a value, so a field that only the saved node has takes anything.
        construction = self._flow.constructions.get(self._node.id)
        is_checked = not (construction and construction.component) or name in construction.component.inputs
        # A model falls back on its provider's key.
        is_used = bool(field.get("required")) and self._is_known and self._is_called and not self._has_model
        is_protected = name in self._flow.catalog.protected_fields.get(self._vertex.type, ())
        refuses_credential = is_checked and input_type in _REFUSING_CREDENTIALS and not is_secret(field)
        yield VariableReference(
            **self._at(
                name, public_name(variable), is_used or (is_built and is_checked and input_type in _REFUSING_NONE)
            ),
            always_read=is_built,
            by_request=variable == variable.upper() and not is_protected,
            takes_credential=name != "session_id" and not refuses_credential,
        )

    def _cells(self, name: str, rows: list[Any]) -> Iterator[Reference]:
        """Only those marked as bound. Any other keeps its text if no variable has that name."""
        for row in rows:
            marks = row.get("__load_from_db_fields")
            for column in self._binding.params[f"{name}_load_from_db_columns"].get("value", ()):
                is_name = isinstance(column, str) and isinstance(row.get(column), str) and row[column]
                if is_name and (
                    marks.get(column) if isinstance(marks, dict) else isinstance(marks, list) and column in marks
                ):
                    where = self._at(name, public_name(row[column]), needed=False)
                    yield VariableReference(**where, always_read=False, by_request=False, takes_credential=True)

    def _files(self, name: str, field: Json, paths: str | list[str]) -> Iterator[Reference]:
        fields = self._node.fields
        is_read = "silent_errors" in fields or field.get("required") or self._node.saved_type in _READING_FILES
        is_passed_over = any(self._is_set(each) for each in ("silent_errors", "file_path", "file_path_str"))
        is_needed = bool(is_read) and self._is_known and self._is_called and not is_passed_over
        for path in dict.fromkeys(paths if isinstance(paths, list) else [paths]):
            yield NamedReference(kind="file", **self._at(name, path, is_needed))

    def _chosen(self, name: str, field: Json, value: Any) -> Iterator[Reference]:
        match field.get("type"), value:
            case "table", list() if f"table:{name}" in self._binding.load_from_db_fields:
                yield from self._cells(name, value)
            case "mcp", {"config": config} if config:
                pass  # It carries what it needs to connect.
            case "mcp", {"name": str(server)} | str(server) if server:
                # Older code offers an agent no tools instead of failing.
                raises = "is not configured" in self._code and self._flow.schedule.always_builds(self._vertex)
                is_needed = self._is_known and (raises or (self._is_called and self._is_set("tool")))
                yield NamedReference(kind="mcp-server", **self._at(name, server, is_needed))
            case "connection_ref", str():
                is_needed = bool(field.get("required")) and "resolve_connection(" in self._code and self._is_called
                yield NamedReference(kind="connection", **self._at(name, value, is_needed))
            case "str", str() if name in _BASES and self._flow.is_stock(self._vertex):
                yield NamedReference(kind=_BASES[name], **self._at(name, value, self._is_called))

    def _providers(self) -> Iterator[Reference]:
        is_bound = "api_key" in self._binding.load_from_db_fields
        if self._is_set("provider") or (self._is_set("api_key") and not is_bound):
            return
        key = self._node.fields["api_key"].get("value") if is_bound else None
        variable = public_name(key) if key and isinstance(key, str) else None
        for model in chosen_models(self._flow, self._vertex):
            if model.provider:
                is_required = self._flow.is_stock(self._vertex) and bool(self._node.fields[model.field].get("required"))
                where = self._at(
                    "api_key" if variable else model.field, model.provider, is_required and self._is_called
                )
                yield ProviderReference(**where, variable=variable, key_label=self._label_if_empty("api_key"))

    def _call(self) -> Iterator[Reference]:
        if self._node.saved_type not in _CALLERS or not self._flow.is_stock(self._vertex):
            return
        field, joint = _CALLERS[self._node.saved_type]
        name, flow_id = (self._text(each) for each in (field, "flow_id_selected"))
        if not (name or flow_id) or self._flow.is_linked(self._vertex, "flow_id_selected"):
            return
        used = self._flow.schedule.used_outputs[self._node.id]
        yield FlowReference(
            # A flow is looked up even to offer it as a tool.
            **self._at(field, name or flow_id, self._flow.schedule.always_builds(self._vertex)),
            flow_id=shorten(flow_id) or None,
            always_run=self._is_called and self._node.saved_type != "FlowTool",
            inputs=[each.partition(joint)[::2] for each in self._node.fields if joint in each and self._feeds(each)],
            outputs=sorted({each.partition(joint)[0] for each in used if each and joint in each}),
        )

    def _modules(self) -> Iterator[Reference]:
        # lfx makes a source's own imports as it loads the flow, whether or not a run comes to the vertex.
        loaded = () if "sys.path" in self._code else sorted(self._flow.facts(self._vertex).modules)
        imports = [(module, "code", True) for module in loaded]
        imports += [(each.module, each.field, each.is_needed) for each in run_imports(self._flow, self._vertex)]
        seen = set()
        for module, field, is_needed in imports:
            if (package := package_of(module)) not in seen and not comes_with_lfx(package):
                seen.add(package)
                yield NamedReference(kind="module", **self._at(field, package, is_needed))

    @property
    def _is_called(self) -> bool:
        return self._flow.schedule.always_calls(self._vertex)

    @property
    def _is_known(self) -> bool:
        """It is Langflow's or a bundle's, and so does use what it requires. An author's own code may do without."""
        is_unedited = self._node.is_marked_unedited and self._node.saved_type != BLANK_TYPE
        return is_unedited or self._flow.is_stock(self._vertex)

    @property
    def _has_model(self) -> bool:
        return any(field.get("type") == "model" for field in self._node.fields.values())

    def _is_set(self, name: str) -> bool:
        return self._flow.is_linked(self._vertex, name) or bool(self._binding.params.get(name, {}).get("value"))

    def _feeds(self, name: str) -> bool:
        """A flow's other fields are copied into its caller with the values that they had."""
        return self._flow.is_linked(self._vertex, name) or (name.endswith("input_value") and self._is_set(name))

    def _text(self, name: str) -> str:
        return value if isinstance(value := self._flow.value(self._vertex, name), str) else ""

    def _label_if_empty(self, name: str) -> str | None:
        """Of a field that Langflow would fill with a variable that is applied to that label."""
        field = self._node.fields.get(name, {})
        is_empty = field.get("type") == "str" and field.get("value") in (None, "") and not field.get("load_from_db")
        label = field.get("display_name")
        is_open = is_empty and field.get("show") and not self._flow.is_linked(self._vertex, name)
        return label if is_open and isinstance(label, str) else None

    def _at(self, field: str, name: str, needed: bool) -> Json:
        component = shorten(self._node.display_name)
        return {"name": name, "vertex_id": self._node.id, "component": component, "field": field, "needed": needed}
