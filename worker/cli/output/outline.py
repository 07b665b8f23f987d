"""A graph in words: its layers, groups and links."""

from collections.abc import Iterator

from rich.text import Text

from flow_assembler.model.diagnostics import shorten
from flow_assembler.model.graph import Graph
from worker.cli.output.terminal import line


def outline(graph: Graph) -> Iterator[Text]:
    names = {vertex.id: f"{shorten(vertex.display_name)} ({shorten(vertex.id)})" for vertex in graph.vertices}
    sections = {
        "Layers": [
            line(f"  {number}. ", ", ".join(names[each] for each in layer))
            for number, layer in enumerate(graph.layers, 1)
        ],
        "Groups": [line(f"  {group}: ", ", ".join(members)) for group, members in graph.parent_child_map.items()],
        "Links": [
            line(
                f"  {edge.source}{f'.{edge.output}' if edge.output else ''} -> {edge.target}.{edge.param}",
                (f"  {edge.matched_type}", "dim"),
                ("  on a cycle" if edge.is_cycle else "", "bold yellow"),
            )
            for edge in graph.edges
        ],
    }
    for title, lines in sections.items():
        if lines:
            yield from (line(), line((title, "bold")), *lines)
