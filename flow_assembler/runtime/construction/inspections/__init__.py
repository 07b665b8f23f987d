"""The inspections that need a live component. They call none of its outputs' methods.

Each is one module with a function `inspect(live)`. What it finds should depend only on the vertex's node and its own
edges, since a construction is reused for as long as those stay the same.
"""

from contextlib import suppress
from typing import Any

from lfx.custom.custom_component.component import Component

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.runtime.construction.inspections import (
    shadowed_inputs,
    stale_outputs,
    tool_metadata,
    unread_inputs,
    values,
)
from flow_assembler.runtime.construction.inspections.live import LiveComponent

# `values` assigns to the inputs, so it comes last.
_INSPECTIONS = (
    stale_outputs.inspect,
    shadowed_inputs.inspect,
    unread_inputs.inspect,
    tool_metadata.inspect,
    values.inspect,
)


def inspect(instance: Any, vertex: Any) -> list[DiagnosticDraft]:
    found: list[DiagnosticDraft] = []
    if isinstance(instance, Component):
        live = LiveComponent.of(instance, vertex)
        for inspection in _INSPECTIONS:
            # Langflow loads the component, so whatever its code does to an inspection must not reject it.
            with suppress(Exception):
                found += inspection(live)
    return found
