"""How a group passes its values and its edges on to its members."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from flow_assembler.flows.reading import at
from flow_assembler.model.diagnostics import Report, listing, quote, suggest
from flow_assembler.model.redaction import REPLACES_SECRET, is_secret
from flow_assembler.pipeline.handles import FlatEdge, describe_edge
from flow_assembler.pipeline.nodes import Node

_REGROUP = "Ungroup the components in Langflow, check their edges, and group them again."


@dataclass
class Group:
    node: Node
    position: int  # Among the nodes beside it, from 0.
    members: dict[str, Node | None] = field(default_factory=dict)  # None: malformed, and reported as that.

    @cached_property
    def last_members(self) -> list[str]:
        """The members that feed no other."""
        edges = self.node.component["flow"]["data"]["edges"]
        feeding = {edge["source"] for edge in edges if isinstance(edge, dict) and isinstance(edge.get("source"), str)}
        return [member_id for member_id in self.members if member_id not in feeding]

    @cached_property
    def id_lengths(self) -> list[int]:
        return sorted({len(member_id) for member_id in self.members}, reverse=True)


def pass_values_down(group: Group, report: Report) -> None:
    refused = [f"the entry {quote(name)} is no field" for name in group.node.template if name not in group.node.fields]
    for saved in group.node.fields.values():
        member_id, name = _proxy(saved, "field")
        # Like lfx, pass over a value for a member that is gone: nothing needs it.
        if name is None or (member := group.members.get(member_id or "")) is None:
            continue
        if (own := member.fields.get(name)) is None:
            message = f"Group {group.node.label} sets field {quote(name)} of {member.label}, which has no such field."
            hint = f"{suggest(name, member.fields, 'fields')} {_REGROUP}"
            report.add("group-proxy-broken", message, hint, vertex_id=group.node.id, field=name)
            continue
        if lacking := [key for key in ("show", "advanced") if key not in own]:
            refused.append(f"field {quote(name)} of {member.label} has no `{lacking[0]}`")
        # Keeping a nested group's own proxy is what carries the value further down.
        kept = ("show", "advanced", "proxy")
        replaced = {key: value for key, value in saved.items() if key not in kept}
        replaced |= {key: own[key] for key in kept if key in own}
        replaced["display_name"] = own.get("display_name", own.get("name", name))
        if own.get("type") == "code":
            replaced["type"] = "code"
        if is_secret(own) and not is_secret(replaced):
            replaced[REPLACES_SECRET] = True
        member.fields[name] = member.template[name] = replaced
    if refused:
        message = f"Langflow cannot load the template of group {group.node.label}: {refused[0]}."
        report.add("group-repaired", message, _REGROUP, vertex_id=group.node.id, stops_run=True)


def route_into(edge: FlatEdge, group: Group, nodes: Mapping[str, Node], report: Report) -> bool:
    member_id, name = _proxy(edge.target, "field")
    if member_id is None or name is None:
        return _broken(edge, group, "its handle has no `proxy` to say which member it leads to", nodes, report)
    if member_id not in group.members:
        return _broken(edge, group, f"it leads to {quote(member_id)}, which is not in the group", nodes, report)
    handle: dict[str, Any] = {"fieldName": name, "id": member_id}
    if edge.input_types:
        handle["inputTypes"] = edge.input_types
    if edge.field_type is not None:
        handle["type"] = edge.field_type
    if (member := group.members[member_id]) and member.is_group:
        handle["proxy"] = member.fields.get(name, {}).get("proxy")
    edge.target = handle
    return True


def route_out_of(edge: FlatEdge, group: Group, nodes: Mapping[str, Node], report: Report) -> bool:
    member_id, name = _named_member(group, edge.source.get("name") or "")
    if member_id is None or not name:
        return _route_from_last_member(edge, group, nodes, report)
    if member_id not in group.members:
        return _broken(edge, group, f"it comes from {quote(member_id)}, which is not in the group", nodes, report)
    edge.source |= {"id": member_id, "name": name}
    if member := group.members[member_id]:
        edge.source["dataType"] = member.saved_type or edge.source["dataType"]
        if not edge.source.get("output_types") and not member.is_group and name in member.outputs:
            edge.source["output_types"] = member.outputs[name][0]["types"]
    return True


def _named_member(group: Group, output: str) -> tuple[str | None, str | None]:
    declared = group.node.outputs.get(output, [{}])[0]
    if declared.get("proxy"):
        member_id, name = _proxy(declared, "name")
        return member_id, name or _proxy(declared, "field")[1]
    for length in group.id_lengths:
        if output[length : length + 1] == "_" and output[:length] in group.members:
            return output[:length], output[length + 1 :]
    return None, None


def _route_from_last_member(edge: FlatEdge, group: Group, nodes: Mapping[str, Node], report: Report) -> bool:
    if not (last := group.last_members):
        return _broken(edge, group, "it names no member, and none of them is last", nodes, report)
    if len(last) > 1:
        report.add(
            "group-output-guessed",
            f"{describe_edge(edge.ends, nodes)} names no member of the group. "
            f"It could come from {listing(last)}; the first was taken.",
            "Draw the edge again from the group's output.",
            vertex_id=group.node.id,
            edge=edge.ends,
        )
    edge.source["id"] = last[0]
    return True


def _proxy(holder: Mapping[str, Any], key: str) -> tuple[str | None, str | None]:
    member_id, name = at(holder, "proxy", "id"), at(holder, "proxy", key)
    return member_id if isinstance(member_id, str) else None, name if isinstance(name, str) else None


def _broken(edge: FlatEdge, group: Group, cause: str, nodes: Mapping[str, Node], report: Report) -> bool:
    message = f"{describe_edge(edge.ends, nodes)} cannot pass through the group: {cause}."
    report.add("group-proxy-broken", message, _REGROUP, vertex_id=group.node.id, edge=edge.ends)
    return False
