"""A saved edge and its two handles, in any form that Langflow has written, brought to today's form."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import orjson

from flow_assembler.flows.reading import json_type
from flow_assembler.model.diagnostics import EdgeEnds, Report, quote
from flow_assembler.model.graph import Json
from flow_assembler.pipeline.nodes import Node, is_names

_MOST_FIELDS_TRIED = 100  # So that many faulty edges into one wide node take linear time.


@dataclass(slots=True)
class FlatEdge:
    """An edge whose types are not checked yet. The handles' ids are its ends."""

    source: Json
    target: Json

    @property
    def ends(self) -> EdgeEnds:
        return EdgeEnds(source=self.source["id"], target=self.target["id"])

    @property
    def is_loop_back(self) -> bool:
        return "name" in self.target

    @property
    def param(self) -> str:
        return str(self.target["name" if self.is_loop_back else "fieldName"])

    @property
    def input_types(self) -> list[str]:
        return self.target.get("output_types" if self.is_loop_back else "inputTypes") or []

    @property
    def field_type(self) -> str | None:
        return None if self.is_loop_back else self.target.get("type")


def describe_edge(ends: EdgeEnds, nodes: Mapping[str, Node]) -> str:
    source, target = (nodes[end].label if end in nodes else quote(end) for end in (ends.source, ends.target))
    return f"The edge from {source} to {target}"


def read_edge(saved: Any, nodes: Mapping[str, Node], report: Report) -> FlatEdge | None:
    if not (isinstance(saved, dict) and isinstance(saved.get("source"), str) and isinstance(saved.get("target"), str)):
        fault = "lacks the id of its `source` or `target`" if isinstance(saved, dict) else f"is {json_type(saved)}"
        report.add("malformed-edge", f"An edge {fault}.", "Remove it from the flow's `edges`.")
        return None

    refused: list[str] = []  # Repairs of what Langflow itself would refuse.
    data = saved.get("data")
    if isinstance(data, dict) and ("sourceHandle" in data or "targetHandle" in data):
        source, target = data.get("sourceHandle"), data.get("targetHandle")
    else:
        source, target = _old_source(saved.get("sourceHandle")), _old_target(saved.get("targetHandle"))
        refused.append("its handles stand outside `data`")

    if flaw := _source_fault(source) or _target_fault(target):
        report_malformed(EdgeEnds(source=saved["source"], target=saved["target"]), flaw, nodes, report)
        return None

    edge = FlatEdge(source | {"id": saved["source"]}, target | {"id": saved["target"]})  # type: ignore[operator]
    for key in ("output_types",) if edge.is_loop_back else ("inputTypes", "type"):
        if edge.target.get(key, "") is None:
            del edge.target[key]
            if not edge.target.get("proxy"):  # lfx writes a group's handle anew, and so never meets the null.
                refused.append(f"its target handle has `{key}: null`")
    ids = (source.get("id"), target.get("id"))  # type: ignore[union-attr]
    if not all(isinstance(handle_id, str) for handle_id in ids):
        refused.append("a handle has no `id`")
    if refused or ids != (saved["source"], saved["target"]):
        _report_repair(edge, refused, ids, nodes, report)
    return edge


def report_malformed(ends: EdgeEnds, fault: str, nodes: Mapping[str, Node], report: Report) -> None:
    example = orjson.dumps(_example(ends, nodes.get(ends.source), nodes.get(ends.target))).decode()
    report.add(
        "malformed-edge",
        f"{describe_edge(ends, nodes)} cannot be read: {fault}.",
        "The editor cannot open such a flow. Export it from the list of flows, mend or delete the edge in the JSON, "
        f"and import that. A well-formed edge between these two is {example}",
        edge=ends,
    )


def _report_repair(
    edge: FlatEdge, refused: list[str], ids: tuple[Any, Any], nodes: Mapping[str, Node], report: Report
) -> None:
    ends = edge.ends
    repairs = list(refused)
    if any(isinstance(saved, str) and saved != end for saved, end in zip(ids, (ends.source, ends.target), strict=True)):
        repairs.append("a handle's `id` disagrees with `source` and `target`, which decide")
    verdict = (
        "Langflow refuses this edge, and with it the flow"
        if refused
        else "Langflow loads it, but may see a false cycle"
    )
    report.add(
        "edge-repaired",
        f"{describe_edge(ends, nodes)} was repaired: {'; '.join(repairs)}. {verdict}.",
        "Use Fix, or delete the edge in the editor and draw it again.",
        edge=ends,
        vertex_id=ends.target,
        field=edge.param,
        stops_run=bool(refused),
    )


def _old_source(handle: Any) -> Any:
    """Langflow 0.x wrote `Type|id|BaseClass|...`."""
    if isinstance(handle, str) and len(parts := handle.split("|")) >= 3:
        return {"baseClasses": parts[2:], "dataType": parts[0], "id": parts[1]}
    return handle


def _old_target(handle: Any) -> Any:
    """Langflow 0.x wrote `Type;Type|field|id`."""
    if isinstance(handle, str) and len(parts := handle.split("|")) == 3:
        types = parts[0].split(";")
        return {"fieldName": parts[1], "id": parts[2], "inputTypes": types, "type": types[0]}
    return handle


def _source_fault(handle: Any) -> str | None:
    if not isinstance(handle, dict):
        return f"its source handle is {json_type(handle)}, not an object"
    if not isinstance(handle.get("dataType"), str):
        return "its source handle has no `dataType`"
    if not isinstance(handle.get("name"), str | None):
        return "its source handle's `name` is not text"
    for key in ("output_types", "baseClasses"):
        if key in handle and not is_names(handle[key]):
            return f"its source handle's `{key}` is not a list of type names"
    return None


def _target_fault(handle: Any) -> str | None:
    if not isinstance(handle, dict):
        return f"its target handle is {json_type(handle)}, not an object"
    name, types = ("name", "output_types") if "name" in handle else ("fieldName", "inputTypes")
    if not isinstance(handle.get(name), str):
        return f"its target handle has no `{name}`"
    if handle.get(types) is not None and not is_names(handle[types]):
        return f"its target handle's `{types}` is not a list of type names"
    if not isinstance(handle.get("type"), str | None):
        return "its target handle's `type` is not text"
    return None


def _example(ends: EdgeEnds, source: Node | None, target: Node | None) -> Json:
    """An edge that joins the first output to a field that takes it, as far as the two nodes allow."""
    output = next(iter(source.outputs.values()))[0] if source and source.outputs else {}
    types = output["types"] if is_names(output.get("types")) else ["Message"]
    takers = (
        (name, field)
        for name, field in islice(target.fields.items() if target else (), _MOST_FIELDS_TRIED)
        if is_names(field.get("input_types")) and not set(types).isdisjoint(field["input_types"])
    )
    name, field = next(takers, ("<field>", {"input_types": types}))
    source_handle = {
        "dataType": source.saved_type if source else "<type>",
        "id": ends.source,
        "name": output.get("name", "<output>"),
        "output_types": types,
    }
    target_handle = {"fieldName": name, "id": ends.target, "inputTypes": field["input_types"], "type": "other"}
    if isinstance(field.get("type"), str):
        target_handle["type"] = field["type"]
    return vars(ends) | {"data": {"sourceHandle": source_handle, "targetHandle": target_handle}}
