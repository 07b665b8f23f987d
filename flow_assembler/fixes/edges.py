"""Drops an edge to a deleted component, and redraws one that Langflow refuses or that the editor would drop."""

from collections.abc import Iterator
from functools import partial

from flow_assembler.fixes.canvas import Link
from flow_assembler.fixes.handles import is_drawn_right, redraw, right_handles
from flow_assembler.fixes.moves import FaultyFlow, Move, Workshop
from flow_assembler.model.diagnostics import Diagnostic, EdgeEnds
from flow_assembler.pipeline.edges import first_match
from flow_assembler.pipeline.vertices import field_types

_CODES = ("unknown-vertex", "edge-repaired", "invalid-handles", "no-matched-type")


def propose(flow: FaultyFlow) -> Iterator[Move]:
    findings: dict[EdgeEnds, list[Diagnostic]] = {}
    for found in flow.diagnostics:
        if found.edge and found.code in _CODES:
            findings.setdefault(found.edge, []).append(found)
    for number, link in enumerate(flow.canvas.links):
        own = findings.get(EdgeEnds(source=link.saved["source"], target=link.saved["target"]), [])
        if not (link.source and link.target):
            left = link.source or link.target
            yield Move(
                "edges", left.id if left else None, left.name if left else "The flow", partial(_drop, number), own
            )
        elif _needs_redrawing(link):
            yield Move("edges", link.target.id, link.target.name, partial(_redraw, number), own)


def _drop(number: int, shop: Workshop) -> list[str]:
    link = shop.canvas.links[number]
    link.level["edges"].remove(link.saved)
    return [f"an edge {'to' if link.source else 'from'} a deleted component is removed"]


def _redraw(number: int, shop: Workshop) -> list[str]:
    link = shop.canvas.links[number]
    if not (link.source and link.target and _needs_redrawing(link)):
        return []
    link.output = _output_meant(link) or link.output
    redraw(link)
    ends = f"from {link.source.output_name(link.output)} of {link.source.name} to {link.target.field_name(link.input)}"
    return [f"the edge {ends} is drawn again"]


def _needs_redrawing(link: Link) -> bool:
    handles = right_handles(link)
    return not is_drawn_right(link, handles) if handles else _output_meant(link) is not None


def _output_meant(link: Link) -> str | None:
    """For an edge from an output that is gone: the only one that its input takes."""
    if not (link.source and link.target) or link.output in link.source.node.outputs or link.source.node.is_group:
        return None
    wanted = field_types(link.target.node.fields.get(link.input, {}))
    fitting = [name for name, (output, *_) in link.source.node.outputs.items() if first_match(output["types"], wanted)]
    return fitting[0] if len(fitting) == 1 else None
