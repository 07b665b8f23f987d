"""Step 1: replaces each group with its members, to any depth."""

from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any

from flow_assembler.model.diagnostics import Report
from flow_assembler.model.graph import Json
from flow_assembler.pipeline.handles import FlatEdge, read_edge, report_malformed
from flow_assembler.pipeline.nodes import Node, node_id, read_node
from flow_assembler.pipeline.proxies import Group, pass_values_down, route_into, route_out_of

_OWN_ID = "Give each its own id in the flow's JSON, or delete the copy there."


@dataclass
class FlatFlow:
    nodes: dict[str, Node] = field(default_factory=dict)
    groups: dict[str, Group] = field(default_factory=dict)
    edges: list[FlatEdge] = field(default_factory=list)
    # Nodes whose fault is reported already. What only follows from that is not reported again.
    broken: set[str] = field(default_factory=set)
    # Targets of edges that were lost to a fault: any of their inputs may be the linked one.
    unsure: set[str] = field(default_factory=set)


def expand_groups(flow: Json, report: Report) -> FlatFlow:
    flat = FlatFlow()
    levels = _collect_nodes(flow, flat, report)
    everything = flat.nodes | {group_id: group.node for group_id, group in flat.groups.items()}
    # Inner edges come first, as in lfx; within one level the saved order holds.
    for edges in reversed(levels):
        for saved in edges:
            edge = read_edge(saved, everything, report)
            if edge and _route(edge, flat, everything, report):
                flat.edges.append(edge)
            elif isinstance(saved, dict) and isinstance(saved.get("target"), str):
                flat.unsure.add(edge.target["id"] if edge else saved["target"])
    for group_id, group in flat.groups.items():  # Outer groups first.
        if group_id in flat.unsure:
            flat.unsure.update(group.members)
    return flat


def _collect_nodes(flow: Json, flat: FlatFlow, report: Report) -> list[list[Any]]:
    """Fills in the nodes and groups, outermost first as lfx orders them. Returns the saved edges of each depth."""
    ids: Counter[str] = Counter()
    levels: list[list[Any]] = []
    pending: deque[tuple[Json, Group | None, int]] = deque([(flow, None, 0)])
    while pending:
        level, group, depth = pending.popleft()
        if depth == len(levels):
            levels.append([])
        levels[depth] += level["edges"]
        for position, saved in enumerate(level["nodes"], 1):
            node = read_node(saved, position, group.node if group else None, report)
            if (known_id := node_id(saved)) is None:
                continue
            ids[known_id] += 1
            if group:
                group.members[known_id] = node
            if node is None:
                flat.broken.add(known_id)
            elif node.is_group:
                flat.groups[node.id] = Group(node, position - 1)
                pending.append((node.component["flow"]["data"], flat.groups[node.id], depth + 1))
            else:
                flat.nodes[node.id] = node  # As in lfx, the last one with an id stands.
        if group:
            pass_values_down(group, report)

    for repeated, count in ids.items():
        if count > 1 and repeated in flat.groups:  # It could be its own member.
            flat.broken.add(repeated)
            message = f"Group {flat.groups[repeated].node.label} has the id of another node."
            report.add("malformed-node", message, _OWN_ID, vertex_id=repeated)
        elif count > 1 and repeated not in flat.broken:
            message = f"{count} nodes have the id of {flat.nodes[repeated].label}. Langflow runs only the last of them."
            report.add("duplicate-node-id", message, _OWN_ID, vertex_id=repeated)
    return levels


def _route(edge: FlatEdge, flat: FlatFlow, everything: dict[str, Node], report: Report) -> bool:
    """Moves the edge's ends from groups to their members. False if it is lost to a fault."""
    routed = True
    for side, route in (("target", route_into), ("source", route_out_of)):
        # A repeated id could make a group its own member, so broken ids end the descent.
        while (end := getattr(edge, side)["id"]) in flat.groups and end not in flat.broken:
            if not route(edge, flat.groups[end], everything, report):
                routed = False
                break
    if not routed or edge.source["id"] in flat.broken or edge.target["id"] in flat.broken:
        return False
    if edge.source["dataType"] == "GroupNode" and "name" in edge.source:
        _, prefixed, name = (edge.source["name"] or "").partition("_")
        if not prefixed:
            report_malformed(edge.ends, "a group's handle must be named `<member>_<output>`", everything, report)
            return False
        # lfx would cut the name again at run time, were the type left as it is.
        edge.source |= {"name": name, "dataType": "Component"}
    return True
