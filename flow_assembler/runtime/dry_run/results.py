"""Faults that no exception shows: the component ran to its end, and what it made is of no use."""

import re
import string
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import pandas
from langchain_core.tools import BaseTool
from lfx.schema.data import Data
from lfx.schema.message import Message

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.diagnostics import listing, quote, shorten

_TOOL_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)
# The field in which each of these has a template, and the input whose keys fill it.
_TEMPLATES = {
    "ParserComponent": ("pattern", "input_data"),
    "parser": ("pattern", "input_data"),
    "ParseData": ("template", "data"),
}
SEVERAL_ANSWERS = "results"  # The key under which Structured Output gives more than one object.
_LONGEST_ERROR = 400


def tools_of(vertex: Any) -> list[BaseTool]:
    values = [item for value in vertex.results.values() for item in (value if isinstance(value, list) else [value])]
    return [each for each in values if isinstance(each, BaseTool)]


def columns_of(value: Any) -> list[str]:
    """Of a table, or the keys of one record."""
    if isinstance(value, pandas.DataFrame):
        return [] if value.empty else list(map(str, value.columns))
    return list(value.data) if _is_data(value) else []


def fixed_columns(vertex: Any) -> set[str]:
    """The parts of a message have the same columns, whatever it says."""
    given, table = vertex.params.get("data_inputs"), vertex.results.get("dataframe")
    is_split = vertex.data["type"] == "SplitText" and isinstance(given, Message)
    return set(getattr(table, "columns", ())) if is_split else set()


def refused_tool_names(vertex: Any) -> Iterator[DiagnosticDraft]:
    names = [quote(tool.name) for tool in tools_of(vertex) if not _TOOL_NAME.fullmatch(tool.name)]
    if names and vertex.edges_source_names:
        has_actions = "component_as_tool" in vertex.results
        where = "under Actions" if has_actions else "in the component"
        yield DiagnosticDraft(
            code="tool-name-invalid",
            cause=f"offers a tool whose name most model providers refuse: {listing(names)}",
            hint=f"Rename it {where}, with up to 64 of the letters a to z, digits, `_` and `-`.",
            field="tools_metadata" if has_actions else None,
        )


def errors_given(vertex: Any) -> Iterator[DiagnosticDraft]:
    """For a vertex that gives the same in every run."""
    for value in vertex.results.values():
        if _is_data(value) and isinstance(error := value.data.get("error"), str) and error:
            yield DiagnosticDraft(
                code="result-is-error",
                cause=f"passes on an error in place of its result: {shorten(' '.join(error.split()), _LONGEST_ERROR)}",
                hint="Change the setting that this names.",
            )
            return


def gaps_in_template(vertex: Any, with_fixed_keys: Collection[str]) -> Iterator[DiagnosticDraft]:
    """`with_fixed_keys` are the inputs that have the same keys in every run."""
    field, source = _TEMPLATES.get(vertex.data["type"], ("", ""))
    if source not in with_fixed_keys or vertex.params.get("mode") == "Stringify":
        return
    given, template = vertex.params.get(source), vertex.assembled["params"].get(field, {}).get("value")
    items = given if isinstance(given, list) else [given]
    if isinstance(template, str) and items and all(map(_is_data, items)):
        keys = list(dict.fromkeys(key for item in items for key in item.data))
        if missing := [quote(name) for name in _placeholders(template) if name not in (*keys, SEVERAL_ANSWERS, "data")]:
            yield DiagnosticDraft(
                code="template-key-missing",
                cause=f"leaves a gap in its text, since what it gets has no key {listing(missing)}",
                hint=f"Add that key to the schema before it, or use one of these: {listing(keys)}.",
                field=field,
            )


def _placeholders(template: str) -> list[str]:
    with suppress(ValueError):
        names = (re.split(r"[.\[]", name)[0] for _, name, _, _ in string.Formatter().parse(template) if name)
        return list(dict.fromkeys(names))
    return []


def _is_data(value: Any) -> bool:
    return isinstance(value, Data) and not isinstance(value, Message)
