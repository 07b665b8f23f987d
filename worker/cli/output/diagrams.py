"""A graph as Mermaid or Graphviz source. Groups are boxes, and edges on a cycle are thick and red.

Ids are numbered and labels are escaped, so that no text from a flow is read as syntax.
"""

import re
from collections.abc import Callable, Iterator

from flow_assembler.model.diagnostics import shorten
from flow_assembler.model.graph import Edge, Graph
from worker.cli.output.terminal import plain

_CYCLE_COLOUR = "#d62728"
_LONGEST_LABEL = 60
_SYNTAX = re.compile(r"[^\w ,.-]|(?<![^\W_])_|_(?![^\W_])")  # Mermaid reads `_word_` as emphasis.


def mermaid(graph: Graph) -> str:
    def label(*lines: str) -> str:
        return '"{}"'.format("<br>".join(_escaped(line, "#{};") for line in lines))

    ids = _numbered(graph)
    lines = list(
        _nested(
            graph,
            vertex=lambda id, name: f"{ids[id]}[{label(name, id)}]",
            group=lambda id: (f"subgraph {ids[id]}[{label(id)}]", "end"),
        )
    )
    for edge in graph.edges:
        lines.append(
            f"{ids[edge.source]} {'==>' if edge.is_cycle else '-->'}|{label(_ports(edge))}| {ids[edge.target]}"
        )
    if on_cycle := [str(number) for number, edge in enumerate(graph.edges) if edge.is_cycle]:
        lines.append(f"linkStyle {','.join(on_cycle)} stroke:{_CYCLE_COLOUR},stroke-width:3px")
    return "\n  ".join(["flowchart LR", *lines])


def dot(graph: Graph) -> str:
    def label(*lines: str) -> str:
        return "label=<{}>".format("<br/>".join(_escaped(line, "&#{};") for line in lines))

    ids = _numbered(graph)
    lines = [
        'graph [rankdir=LR, fontname=Helvetica, fontsize=11, style="rounded,filled", fillcolor="#f3f3f3", color=gray]',
        'node [shape=box, style="rounded,filled", fillcolor="#e3eefa", fontname=Helvetica, fontsize=11]',
        "edge [fontname=Helvetica, fontsize=9]",
        *_nested(
            graph,
            vertex=lambda id, name: f"{ids[id]} [{label(name, id)}]",
            group=lambda id: (f"subgraph cluster_{ids[id]} {{ {label(id)}", "}"),
        ),
    ]
    for edge in graph.edges:
        style = f', color="{_CYCLE_COLOUR}", penwidth=2.5' if edge.is_cycle else ""
        lines.append(f"{ids[edge.source]} -> {ids[edge.target]} [{label(_ports(edge))}{style}]")
    return "\n  ".join(["digraph flow {", *lines]) + "\n}"


def _nested(graph: Graph, vertex: Callable[[str, str], str], group: Callable[[str], tuple[str, str]]) -> Iterator[str]:
    names = {each.id: each.display_name for each in graph.vertices}
    groups = graph.parent_child_map

    def walk(members: list[str], indent: str) -> Iterator[str]:
        for member in members:
            if member in names:
                yield indent + vertex(member, names[member])
            elif member in groups:
                opening, closing = group(member)
                yield from (indent + opening, *walk(groups[member], indent + "  "), indent + closing)

    return walk(graph.fold(names), "")


def _numbered(graph: Graph) -> dict[str, str]:
    ids = [*(vertex.id for vertex in graph.vertices), *graph.parent_child_map]
    return {each: f"n{number}" for number, each in enumerate(ids)}


def _ports(edge: Edge) -> str:
    return f"{edge.output} to {edge.param}" if edge.output else edge.param


def _escaped(text: str, entity: str) -> str:
    shown = plain(shorten(text, _LONGEST_LABEL)).strip() or "-"
    return _SYNTAX.sub(lambda match: entity.format(ord(match[0])), shown)
