"""Lists what a vertex refers to outside its JSON, and whether a run that builds it needs that."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from flow_assembler.catalog.packages import comes_with_lfx, package_of
from flow_assembler.inspections.inspected import BoundVertex
from flow_assembler.inspections.packages import RunImport, run_imports
from flow_assembler.model.diagnostics import shorten
from flow_assembler.model.graph import Json
from flow_assembler.model.records import Needs
from flow_assembler.model.redaction import is_secret
from flow_assembler.model.references import (
    FlowReference,
    NamedReference,
    ProviderReference,
    Reference,
    VariableReference,
)
from flow_assembler.model.usage import public_name, variable_name
from flow_assembler.pipeline.nodes import Node
from flow_assembler.pipeline.policy import BLANK_TYPE

# lfx hands a field None for a variable that it cannot find, and these inputs raise on None.
_REFUSING_NONE = ("MessageInput", "MessageTextInput", "MultilineInput", "MultilineSecretInput", "QueryInput")
_REFUSING_CREDENTIALS = ("StrInput", *_REFUSING_NONE)
# For each component that runs a flow: the field with its name, and what joins a vertex to its field or output.
_CALLERS = {"RunFlow": ("flow_name_selected", "~"), "SubFlow": ("flow_name", "|"), "FlowTool": ("flow_name", "|")}
_BASES = {"knowledge_base": "knowledge-base", "memory_base": "memory-base"}
_READING_FILES = ("CSVtoData", "JSONtoData")


def reference_at(node: Node, field: str, name: str, needed: bool) -> Json:
    component = shorten(node.display_name)
    return {"name": name, "vertex_id": node.id, "component": component, "field": field, "needed": needed}


def needs_of(vertex: BoundVertex) -> Needs:
    return _Lister(vertex).needs()


class _Lister:
    def __init__(self, vertex: BoundVertex) -> None:
        self._vertex, self._node, self._binding = vertex, vertex.node, vertex.binding
        self._code = vertex.source.text if vertex.source else ""
        self._at = partial(reference_at, vertex.node)

    def needs(self) -> Needs:
        references: list[Reference] = []
        empty_fields = {}
        for name, field in self._node.fields.items():
            param = self._binding.params.get(name, {})
            if name in self._binding.load_from_db_fields:
                references += self._variable(name, field)
            elif param.get("kind") == "file":
                references += self._files(name, field, param["path"])
            elif value := param.get("value"):
                references += self._chosen(name, field, value)
            elif label := self._label_if_empty(name):
                empty_fields[name] = label
        models, packages = self._vertex.models, set[str]()
        # lfx makes a source's own imports as it loads the flow, whether or not a run comes to the vertex.
        modules = self._vertex.facts.modules
        loaded = sorted(modules) if modules and "sys.path" not in self._code else ()
        imports = list(self._modules((RunImport(module, "code", True) for module in loaded), packages))
        references += [*self._providers(), *self._call(), *self._modules(run_imports(self._vertex), packages)]
        return Needs(
            references=references,
            imports=imports,
            empty_fields=empty_fields,
            models=[model.name for model in models],
            modules=[model.module for model in models if model.module],
            variables=list(filter(None, _variables(self._vertex))),
        )

    def _variable(self, name: str, field: Json) -> Iterator[Reference]:
        if not (isinstance(variable := field.get("value"), str) and variable):
            return
        input_type, construction = field.get("_input_type"), self._vertex.construction
        # The code's inputs check a value, so a field that only the saved node has takes anything.
        is_checked = not (construction and construction.component) or name in construction.component.inputs
        # A model falls back on its provider's key.
        is_used = bool(field.get("required")) and self._is_known and self._vertex.is_called() and not self._has_model
        is_protected = name in self._vertex.catalog.protected_fields.get(self._vertex.type, ())
        refuses_credential = is_checked and input_type in _REFUSING_CREDENTIALS and not is_secret(field)
        yield VariableReference(
            **self._at(name, public_name(variable), is_used or (is_checked and input_type in _REFUSING_NONE)),
            always_read=True,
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
        is_needed = bool(is_read) and self._is_known and self._vertex.is_called() and not is_passed_over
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
                raises = "is not configured" in self._code
                is_needed = self._is_known and (raises or (self._vertex.is_called() and self._is_set("tool")))
                yield NamedReference(kind="mcp-server", **self._at(name, server, is_needed))
            case "connection_ref", str():
                is_needed = (
                    bool(field.get("required")) and "resolve_connection(" in self._code and self._vertex.is_called()
                )
                yield NamedReference(kind="connection", **self._at(name, value, is_needed))
            case "str", str() if name in _BASES and self._vertex.is_stock:
                yield NamedReference(kind=_BASES[name], **self._at(name, value, self._vertex.is_called()))

    def _providers(self) -> Iterator[Reference]:
        is_bound = "api_key" in self._binding.load_from_db_fields
        if self._is_set("provider") or (self._is_set("api_key") and not is_bound):
            return
        key = self._node.fields["api_key"].get("value") if is_bound else None
        variable = public_name(key) if key and isinstance(key, str) else None
        for model in self._vertex.models:
            if model.provider:
                is_required = self._vertex.is_stock and bool(self._node.fields[model.field].get("required"))
                where = self._at(
                    "api_key" if variable else model.field, model.provider, is_required and self._vertex.is_called()
                )
                yield ProviderReference(**where, variable=variable, key_label=self._label_if_empty("api_key"))

    def _call(self) -> Iterator[Reference]:
        if self._node.saved_type not in _CALLERS or not self._vertex.is_stock:
            return
        field, joint = _CALLERS[self._node.saved_type]
        name, flow_id = (self._text(each) for each in (field, "flow_id_selected"))
        if not (name or flow_id) or self._vertex.is_linked("flow_id_selected"):
            return
        used = self._vertex.used_outputs
        yield FlowReference(
            # A flow is looked up even to offer it as a tool.
            **self._at(field, name or flow_id, True),
            flow_id=shorten(flow_id) or None,
            always_run=self._vertex.is_called() and self._node.saved_type != "FlowTool",
            inputs=[each.partition(joint)[::2] for each in self._node.fields if joint in each and self._feeds(each)],
            outputs=sorted({each.partition(joint)[0] for each in used if each and joint in each}),
        )

    def _modules(self, imports: Iterable[RunImport], seen: set[str]) -> Iterator[Reference]:
        for each in imports:
            if (package := package_of(each.module)) not in seen and not comes_with_lfx(package):
                seen.add(package)
                yield NamedReference(kind="module", **self._at(each.field, package, each.is_needed))

    @property
    def _is_known(self) -> bool:
        """It is Langflow's or a bundle's, and so does use what it requires. An author's own code may do without."""
        is_unedited = self._node.is_marked_unedited and self._node.saved_type != BLANK_TYPE
        return is_unedited or self._vertex.is_stock

    @property
    def _has_model(self) -> bool:
        return any(field.get("type") == "model" for field in self._node.fields.values())

    def _is_set(self, name: str) -> bool:
        return self._vertex.is_linked(name) or bool(self._binding.params.get(name, {}).get("value"))

    def _feeds(self, name: str) -> bool:
        """A flow's other fields are copied into its caller with the values that they had."""
        return self._vertex.is_linked(name) or (name.endswith("input_value") and self._is_set(name))

    def _text(self, name: str) -> str:
        return value if isinstance(value := self._vertex.value(name), str) else ""

    def _label_if_empty(self, name: str) -> str | None:
        """Of a field that Langflow would fill with a variable that is applied to that label."""
        field = self._node.fields.get(name, {})
        is_empty = field.get("type") == "str" and field.get("value") in (None, "") and not field.get("load_from_db")
        label = field.get("display_name")
        is_open = is_empty and field.get("show") and not self._vertex.is_linked(name)
        return label if is_open and isinstance(label, str) else None


def _variables(vertex: BoundVertex) -> Iterator[str | None]:
    binding = vertex.binding
    for name in binding.load_from_db_fields:
        if name in vertex.node.fields:
            yield variable_name(vertex.node.fields[name])
            continue
        table = name.removeprefix("table:")
        for column in binding.params[f"{table}_load_from_db_columns"].get("value", ()):
            for row in binding.params.get(table, {}).get("value", ()):
                if isinstance(column, str):
                    yield variable_name({"load_from_db": True, "value": row.get(column)})
