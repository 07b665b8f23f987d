"""Step 3: gives each node its kind and its roles in a run."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from flow_assembler.model.graph import Json, Kind
from flow_assembler.model.source import Source
from flow_assembler.pipeline.nodes import Node
from flow_assembler.pipeline.policy import Program

_INPUTS = frozenset({"ChatInput", "TextInput", "Webhook"})
_OUTPUTS = frozenset({"ChatOutput", "TextOutput", "DataOutput"})
_STATES = frozenset({"SharedState", "Notify", "Listen"})
_KINDS: dict[str, Kind] = {"Component": "component", "CustomComponent": "custom_component"}


@dataclass
class VertexDraft:
    """A vertex before its parameters are bound."""

    node: Node
    type: str
    source: Source | None
    is_replaced: bool  # The source is the installed one, in place of the saved one.
    kind: Kind
    is_input: bool
    is_output: bool

    @cached_property
    def accepts(self) -> dict[str, None]:
        """The types that any of its fields takes, as an ordered set."""
        return dict.fromkeys(name for field in self.node.fields.values() for name in field_types(field))

    @cached_property
    def inputs(self) -> list[str]:
        """The fields that an edge can lead to."""
        return [name for name in self.node.fields if name != "code"]


def field_types(field: Json) -> list[str]:
    own = field.get("type")
    return [*field.get("input_types", ()), *([own] if isinstance(own, str) else [])]


def classify(nodes: Mapping[str, Node], programs: Mapping[str, Program]) -> dict[str, VertexDraft]:
    return {node_id: draft_of(node, programs[node_id]) for node_id, node in nodes.items()}


def draft_of(node: Node, program: Program) -> VertexDraft:
    names = (node.base_name, program.type)
    takes_input, gives_output = not _INPUTS.isdisjoint(names), not _OUTPUTS.isdisjoint(names)
    kind: Kind
    if takes_input or gives_output:
        kind = "interface"
    elif node.base_name in _STATES:
        kind = "state"
    else:
        kind = next((_KINDS[name] for name in (node.template["_type"], *names) if name in _KINDS), "base")
    return VertexDraft(
        node=node,
        type=program.type,
        source=program.source,
        is_replaced=program.is_replaced,
        kind=kind,
        is_input=takes_input or bool(node.component.get("is_input")),
        is_output=gives_output or bool(node.component.get("is_output")),
    )
