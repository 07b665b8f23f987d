"""How a saved node differs from the installed component of its type, by the rules of `lfx upgrade`."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from flow_assembler.model.diagnostics import listing, quote
from flow_assembler.model.graph import Json
from flow_assembler.pipeline.nodes import TOOL_OUTPUT, Node

_NEW_NAMES = {"Data": "JSON", "DataFrame": "Table"}


class Change(NamedTuple):
    kind: Literal["output", "input new", "input narrowed", "edge"]
    name: str
    text: str  # Goes on from "the installed component".


def breaking_changes(node: Node, installed: Json) -> list[Change]:
    fields = {name: field for name, field in installed["template"].items() if isinstance(field, dict)}
    if list(node.outputs) != [TOOL_OUTPUT]:
        of_outputs = list(_output_changes(node, installed.get("outputs") or []))
    elif not any(field.get("tool_mode") for field in fields.values()):
        of_outputs = [Change("output", TOOL_OUTPUT, f"has no tool mode, and so no {quote(TOOL_OUTPUT)}")]
    else:
        of_outputs = []
    return [*of_outputs, *_input_changes(node, fields)]


def dropped_edges(node: Node, installed: Json, linked: Iterable[str]) -> list[Change]:
    """`lfx upgrade` sees no harm here. But the editor keeps an edge only if its input stays just as it was."""
    template = installed["template"]
    has_own_fields = any(isinstance(field, dict) and field.get("type") == "prompt" for field in template.values())
    return [
        Change("edge", name, f"would lose the edge into its input {quote(name)}")
        for name in linked
        if name in node.fields and (name in template or not has_own_fields)
        if _handle(node.fields[name]) != _handle(template.get(name, {}))
    ]


def _handle(field: Json) -> object:
    return field.get("type"), {_NEW_NAMES.get(name, name) for name in field.get("input_types") or ()}


def _output_changes(node: Node, outputs: list[Json]) -> Iterator[Change]:
    installed = {output["name"]: output for output in outputs}
    for name, (*_, saved) in node.outputs.items() if installed else ():
        if (new := installed.get(name)) is None:
            yield Change("output", name, f"has no output {quote(name)}")
        elif lost := [each for each in saved["types"] if each not in new["types"]]:
            yield Change("output", name, f"no longer gives {listing(lost)} at output {quote(name)}")
        elif saved.get("method") != new.get("method"):
            yield Change("output", name, f"makes output {quote(name)} with another method")
        elif saved.get("allows_loop") != new.get("allows_loop"):
            yield Change("output", name, f"differs in whether output {quote(name)} may close a loop")
    for name in installed:
        if name not in node.outputs:
            yield Change("output", name, f"has a new output {quote(name)}")


def _input_changes(node: Node, fields: dict[str, Json]) -> Iterator[Change]:
    for name, new in fields.items():
        if name not in node.template:
            if new.get("required") and new.get("value") in (None, "") and not name.startswith("_"):
                yield Change("input new", name, f"requires a new input {quote(name)}")
        else:
            taken, saved = new.get("input_types"), node.fields.get(name, {}).get("input_types", ())
            if taken and (lost := [each for each in saved if each not in taken]):
                yield Change("input narrowed", name, f"no longer takes {listing(lost)} at input {quote(name)}")
