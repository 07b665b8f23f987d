"""What has changed in a flow since it last could run. It names fields, and never their values."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from flow_assembler.flows.canonical import canonicalize, join_lines
from flow_assembler.model.diagnostics import Report, quote
from flow_assembler.model.errors import FlowError
from flow_assembler.model.graph import Graph, Json, Vertex
from flow_assembler.pipeline.groups import FlatFlow, expand_groups
from flow_assembler.pipeline.nodes import Node
from flow_assembler.settings import Settings

_SETTING = ("value", "file_path", "load_from_db")


def changes_since(working: Graph, canvas: str, settings: Settings) -> list[str]:
    with suppress(FlowError):
        flat = expand_groups(canonicalize(canvas, settings).parsed(), Report())
        before = {vertex.id: vertex for vertex in working.vertices}
        return [*_of_components(before, flat, working.sources), *_of_edges(working, before, flat)]
    return []


def _of_components(before: Mapping[str, Vertex], flat: FlatFlow, sources: Mapping[str, str]) -> Iterator[str]:
    yield from (f"{quote(each.display_name)} was deleted." for key, each in before.items() if key not in flat.nodes)
    for key, node in flat.nodes.items():
        if key not in before:
            yield f"{quote(node.display_name)} was added."
            continue
        code, old_code = (
            join_lines(node.fields.get("code", {}).get("value")),
            sources.get(before[key].source_sha256 or ""),
        )
        if code and code != old_code:
            yield f"{quote(node.display_name)}: its code was changed."
        yield from _of_fields(before[key].fields, node)


def _of_fields(before: Mapping[str, Json], node: Node) -> Iterator[str]:
    for name, field in {**before, **node.fields}.items():
        old, new = ([fields.get(name, {}).get(key) or None for key in _SETTING] for fields in (before, node.fields))
        if name != "code" and old != new and (any(old[:2]) or any(new[:2])):
            is_emptied = not any(new[:2]) and field.get("type") not in ("bool", "int", "float", "slider")
            what = "removed" if name not in node.fields else "emptied" if is_emptied else "changed"
            yield f"{quote(node.display_name)}: the field {quote(field.get('display_name') or name)} was {what}."


def _of_edges(working: Graph, before: Mapping[str, Vertex], flat: FlatFlow) -> Iterator[str]:
    old = dict.fromkeys((each.source, each.output, each.target, each.param) for each in working.edges)
    new = dict.fromkeys(
        (each.source["id"], each.source.get("name"), each.target["id"], each.param) for each in flat.edges
    )
    ends: dict[str, Vertex | Node] = {**before, **flat.nodes}
    for edges, others, what in ((old, new, "deleted"), (new, old, "drawn")):
        for source, _, target, param in (each for each in edges if each not in others):
            if source in ends and target in ends:
                into = f"{quote(ends[target].fields.get(param, {}).get('display_name') or param)} of"
                names = (quote(ends[each].display_name) for each in (source, target))
                yield f"The edge from {next(names)} to {into} {next(names)} was {what}."
