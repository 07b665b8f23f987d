"""Step 6: binds each parameter to its value from the panel, or to the link that overrides it."""

import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import PureWindowsPath
from typing import Any

from flow_assembler.flows.canonical import join_lines
from flow_assembler.flows.reading import json_type
from flow_assembler.model.diagnostics import REBUILD, Report, listing, quote, suggest
from flow_assembler.model.graph import Json
from flow_assembler.model.overrides import is_file_field
from flow_assembler.model.release import Release
from flow_assembler.pipeline.nodes import is_names
from flow_assembler.pipeline.units import Unit
from flow_assembler.pipeline.values import ABSENT, CONVERTERS, UnconvertibleError, convert, is_json

_PARENT_SEGMENT = re.compile(r"(?:^|[/\\])\.\.(?:$|[/\\])")
_STORAGE_KEY = re.compile(r"[^/\\]*|[^/\\]+/(?!.*\.\.)[^/\\\0]+", re.DOTALL)
_JOIN = (
    "Keep one edge. To join two branches, give each a Chat Output of its own, "
    "or lead them into two fields of one component, such as two variables of a Prompt Template."
)


@dataclass(slots=True)
class Binding:
    params: dict[str, Json] = field(default_factory=dict)  # Each in the JSON form of a `Param`.
    load_from_db_fields: list[str] = field(default_factory=list)
    unconverted: list[str] = field(default_factory=list)
    report: Report = field(default_factory=Report)


def bind_params(unit: Unit, release: Release) -> Binding:
    return _Binder(unit, _field_types(release.unknown_field_types)).bind()


@cache
def _field_types(unknown: frozenset[str]) -> list[str]:
    return [name for name in CONVERTERS if name not in unknown]


class _Binder:
    def __init__(self, unit: Unit, types: list[str]) -> None:
        vertex, self._context = unit
        self._node, self._incoming, self._types = vertex.node, self._context.incoming, types
        self._predates_code = vertex.kind == "base" and "code" not in vertex.node.fields
        self._binding = Binding()

    def bind(self) -> Binding:
        for name, saved in self._node.fields.items():
            shown = saved.get("show")
            try:
                if name == "code":
                    _check_code(saved.get("value"))
                    continue
                if (shown and saved.get("type") != "other") or saved.get("override_skip"):
                    self._bind_field(name, saved)
            except UnconvertibleError as error:
                self._add("invalid-field-value", name, str(error), "Enter the value again in Langflow.")
                continue
            if shown and saved.get("required") and not self._context.is_unsure and self._is_unfilled(name, saved):
                hint = "Fill it in or connect it, unless each run supplies it."
                self._add("required-input-missing", name, "is required, but has no value and no link", hint)
        for name, sources in self._incoming.items():
            if sources and name != "code" and (name in self._node.fields or name in self._node.outputs):
                self._bind_link(name, sources)
        return self._binding

    def _is_unfilled(self, name: str, saved: Json) -> bool:
        is_agents_argument = saved.get("tool_mode") and self._node.is_tool
        return name not in self._incoming and _is_empty(saved) and not is_agents_argument

    def _bind_field(self, name: str, saved: Json) -> None:
        field_type = saved.get("type")
        if is_file_field(saved):
            if paths := saved.get("file_path"):
                self._check_paths(name, paths if saved.get("list") and isinstance(paths, list) else [paths])
                self._binding.params[name] = {"kind": "file", "path": paths}
            else:
                self._bind_value(name, saved, [] if saved.get("list") and not saved.get("required") else None)
        elif field_type in self._types:
            self._bind_direct(name, saved, saved["type"])
        elif field_type == "other":
            fault = "has the type 'other', which takes only links, yet `override_skip` asks for its value"
            self._add("invalid-field-type", name, fault, "Remove `override_skip` from the input in the code.")
        elif self._predates_code:
            # Before 1.0 an input's type was the class that it took; only such nodes have no code.
            self._bind_value(name, saved, saved.get("value") or ABSENT)
        else:
            described = quote(field_type) if isinstance(field_type, str) else json_type(field_type)
            hint = f"{suggest(str(field_type), [*self._types, 'file', 'other'], 'possible types')} {REBUILD}"
            if isinstance(field_type, str) and field_type in CONVERTERS:
                hint = "A later Langflow saved this component. Upgrade Langflow, or replace the component."
            self._add("invalid-field-type", name, f"has the type {described}, which Langflow does not know", hint)

    def _bind_direct(self, name: str, saved: Json, field_type: str) -> None:
        value = saved.get("value")
        is_put_off = name in self._context.put_off
        converted = value if is_put_off else convert(field_type, value)
        # The conversion of text and of rows always gives JSON; for the rest it has to be seen.
        if is_put_off or (
            converted is not ABSENT
            and (field_type == "tools" or (field_type != "str" and converted is not value and not is_json(converted)))
        ):
            self._binding.unconverted.append(name)
            converted = value
        self._bind_value(name, saved, converted)
        if field_type == "table" and value is not None and (columns := _variable_columns(saved)):
            self._binding.params[f"{name}_load_from_db_columns"] = {"kind": "value", "value": columns}
            self._binding.load_from_db_fields.append(f"table:{name}")
        if saved.get("load_from_db") and name not in self._incoming and not self._is_supplied_by_model(saved):
            self._binding.load_from_db_fields.append(name)

    def _bind_value(self, name: str, saved: Json, value: Any) -> None:
        if (value is None or value is ABSENT) and not saved.get("required"):
            value = saved.get("default") or ABSENT
        if value is not ABSENT:
            self._binding.params[name] = {"kind": "value", "value": value}

    def _is_supplied_by_model(self, saved: Json) -> bool:
        """A connected model brings its own credentials."""
        model = self._node.fields.get("model")
        is_secret = saved.get("password") or saved.get("_input_type") == "SecretStrInput"
        return bool(is_secret and model is not None and ("model" in self._incoming or model.get("_connection_mode")))

    def _check_paths(self, name: str, paths: list[Any]) -> None:
        if not is_names(paths):
            raise UnconvertibleError("has a `file_path` that is not text")
        hint = "Upload the file again in Langflow."
        if any(_PARENT_SEGMENT.search(path) for path in paths):
            self._add("unsafe-file-path", name, "has a path with a `..` segment, which could leave the storage", hint)
        elif not all(_STORAGE_KEY.fullmatch(path) or path[0] == "/" or PureWindowsPath(path).drive for path in paths):
            self._add("unusual-file-path", name, "has a path that is not `<flow id>/<name>`; lfx will refuse it", hint)

    def _bind_link(self, name: str, sources: list[str]) -> None:
        saved = self._node.fields.get(name, {})
        key = None
        if not saved.get("list"):
            if len(sources) > 1:
                fault = f"holds one value, but has edges from {listing(sources)}. Which one Langflow takes is by chance"
                self._add("input-overfilled", name, fault, _JOIN)
            sources = sources[-1:]
            if isinstance(value := saved.get("value"), dict) and len(value) == 1:
                (key,) = value
        self._binding.params[name] = {"kind": "link", "sources": sources, "key": key}
        if name in self._binding.unconverted:
            self._binding.unconverted.remove(name)

    def _add(self, code: str, name: str, fault: str, hint: str) -> None:
        message = f"Field {self._node.field_label(name)} of {self._node.label} {fault}."
        self._binding.report.add(code, message, hint, vertex_id=self._node.id, field=name)


def _check_code(code: Any) -> None:
    if code and not isinstance(join_lines(code), str):
        raise UnconvertibleError("holds something other than text or lines of text")


def _is_empty(saved: Json) -> bool:
    return saved.get("value") in (None, "", [], {}) and not (is_file_field(saved) and saved.get("file_path"))


def _variable_columns(saved: Json) -> list[Any]:
    """The table's columns whose cells name global variables."""
    schema = saved.get("table_schema", [])
    if not isinstance(schema, list | dict | str):
        raise UnconvertibleError(f"has a `table_schema` that is {json_type(schema)}")
    columns = [column for column in schema if isinstance(column, dict) and column.get("load_from_db")]
    if not all("name" in column for column in columns):
        raise UnconvertibleError("has a `table_schema` with a column that has no `name`")
    return [column["name"] for column in columns]
