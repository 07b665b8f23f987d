"""Step 4: checks the types of each edge twice, first its handles and then the source's declared output."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

import orjson

from flow_assembler.model.diagnostics import Report, listing, quote, suggest
from flow_assembler.pipeline.groups import FlatFlow
from flow_assembler.pipeline.handles import FlatEdge, describe_edge
from flow_assembler.pipeline.nodes import is_names
from flow_assembler.pipeline.vertices import VertexDraft, field_types

_SAME_TYPE = {"Data": "JSON", "JSON": "Data", "DataFrame": "Table", "Table": "DataFrame"}
_REDRAW = "Then draw the edge again."


class TypedEdge(NamedTuple):
    edge: FlatEdge
    matched_type: str


class Edges(NamedTuple):
    typed: list[TypedEdge]
    # Target, then param, then sources in edge order. A faulty edge counts too, or its input would seem missing.
    incoming: dict[str, dict[str, list[str]]]
    unsure: set[str]
    are_all_typed: bool


def connect(flat: FlatFlow, vertices: Mapping[str, VertexDraft], report: Report) -> Edges:
    edges = Edges([], {}, flat.unsure, are_all_typed=False)
    merged = {orjson.dumps([edge.source, edge.target], option=orjson.OPT_SORT_KEYS): edge for edge in flat.edges}
    for edge in merged.values():
        source, target = vertices.get(edge.source["id"]), vertices.get(edge.target["id"])
        sources = edges.incoming.setdefault(edge.target["id"], {}).setdefault(edge.param, [])
        if source is None or target is None:
            _report_unknown_ends(edge, flat, report)
            continue
        check = _Check(edge, source, target, report)
        if check.handles_meet() and (matched_type := check.matched_type()) is not None:
            check.warn_about_input()
            edges.typed.append(TypedEdge(edge, matched_type))
            sources.append(source.node.id)
    return edges._replace(are_all_typed=len(edges.typed) == len(merged) and not flat.unsure)


def first_match(offered: Iterable[str], wanted: Collection[str]) -> str | None:
    return next((name for name in offered if name in wanted or _SAME_TYPE.get(name) in wanted), None)


def _report_unknown_ends(edge: FlatEdge, flat: FlatFlow, report: Report) -> None:
    ends = edge.ends
    missing = [end for end in dict.fromkeys((ends.source, ends.target)) if end not in flat.nodes]
    report.add(
        "unknown-vertex",
        f"{describe_edge(ends, flat.nodes)} names {' and '.join(map(quote, missing))}, which the flow does not hold.",
        "The editor does not show this edge. Use Fix, or move any component there, which saves the flow without it.",
        vertex_id=missing[0],
        edge=ends,
    )


class _Check:
    def __init__(self, edge: FlatEdge, source: VertexDraft, target: VertexDraft, report: Report) -> None:
        self._edge, self._source, self._target, self._report = edge, source, target, report
        self._base_classes: list[str] = edge.source.get("baseClasses", [])  # Only old handles have them.
        self._output: str = edge.source.get("name") or ""

    def handles_meet(self) -> bool:
        edge = self._edge
        offered = self._base_classes or edge.source.get("output_types", [])
        wanted = dict.fromkeys([*edge.input_types, *([edge.field_type] if edge.field_type else [])])
        takes_anything = not wanted and edge.field_type is None and not self._base_classes
        if offered and (takes_anything or first_match(offered, wanted) is not None):
            return True
        self._add(
            "invalid-handles",
            f"{self._from} gives {listing(offered)}, but {self._into} takes {listing(edge.input_types or wanted)}.",
            "Connect an output of a type that the input takes, or put a component between them that converts it.",
        )
        return False

    def matched_type(self) -> str | None:
        node = self._source.node
        if not self._base_classes and self._output not in node.outputs:
            self._add(
                "no-matched-type",
                f"{node.label} has no output {quote(self._output)}, which {self._into} is connected to.",
                f"{suggest(self._output, node.outputs, 'outputs')} {_REDRAW}",
            )
            return None
        by_handle = self._edge.input_types and not self._base_classes
        wanted = dict.fromkeys(self._edge.input_types) if by_handle else self._target.accepts
        matched = first_match(self._declared, wanted)
        if matched is None:
            self._add(
                "no-matched-type",
                f"{self._from} now gives {listing(self._declared)}, but {self._into} takes {listing(wanted)}.",
                f"The output has changed since the edge was drawn. Choose one of a fitting type. {_REDRAW}",
            )
        return matched

    def warn_about_input(self) -> None:
        node, param = self._target.node, self._edge.param
        field = node.fields.get(param)
        if param == "code" or (field is None and param not in node.outputs):
            kind, names = ("outputs", node.outputs) if self._edge.is_loop_back else ("fields", self._target.inputs)
            self._add(
                "unknown-input",
                f"{node.label} has no input {quote(param)}, so it gets nothing from {self._source.node.label}.",
                f"{suggest(param, names, kind)} {_REDRAW}",
            )
        elif field is not None and first_match(self._declared, wanted := field_types(field)) is None:
            self._add(
                "input-type-mismatch",
                f"{self._from} gives {listing(self._declared)}, "
                f"but {self._into} now takes {listing(field.get('input_types') or wanted)}.",
                f"The input has changed since the edge was drawn. Choose a fitting output. {_REDRAW}",
            )

    @property
    def _declared(self) -> list[str]:
        node = self._source.node
        if self._base_classes:
            return node.component["base_classes"] if is_names(node.component.get("base_classes")) else []
        return [name for output in node.outputs[self._output] for name in output["types"]]

    @property
    def _from(self) -> str:
        return f"Output {quote(self._output)} of {self._source.node.label}" if self._output else self._source.node.label

    @property
    def _into(self) -> str:
        return f"input {quote(self._edge.param)} of {self._target.node.label}"

    def _add(self, code: str, message: str, hint: str) -> None:
        edge = self._edge
        self._report.add(code, message, hint, vertex_id=edge.target["id"], field=edge.param, edge=edge.ends)
