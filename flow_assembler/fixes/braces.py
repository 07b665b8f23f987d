"""JSON in a prompt's single braces, which lfx takes for variables."""

import re
from collections.abc import Collection, Iterator
from functools import partial

from flow_assembler.fixes.moves import FaultyFlow, Move, Workshop

_TOKEN = re.compile(r"\{([^{}\"']+)\}|\{\{|\}\}|[{}]")


def propose(flow: FaultyFlow) -> Iterator[Move]:
    for place, found in flow.findings("prompt-invalid"):
        if not place.value("use_double_brackets"):
            yield Move("braces", place.id, place.name, partial(_double, place.id), [found], is_guess=True)


def _double(vertex_id: str, shop: Workshop) -> list[str]:
    place = shop.canvas.places[vertex_id]
    place.set_value("template", with_braces_doubled(place.value("template"), place.node.fields))
    return ["the braces that are text in its template are doubled"]


def with_braces_doubled(template: str, fields: Collection[str]) -> str:
    """Variables stay, and so do braces that are doubled already."""
    pieces, at, depth = [], 0, 0
    while token := _TOKEN.search(template, at):
        is_variable = token[1] and (token[1] in fields or token[1].isidentifier())
        is_kept = is_variable or (token[0] in ("{{", "}}") and not depth)
        text = token[0] if is_kept else token[0][0]
        depth += 0 if is_kept else 1 if text == "{" else -min(depth, 1)
        pieces += [template[at : token.start()], text if is_kept else text * 2]
        at = token.start() + len(text)
    return "".join([*pieces, template[at:]])
