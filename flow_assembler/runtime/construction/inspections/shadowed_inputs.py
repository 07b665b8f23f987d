"""An input that is named like an attribute of the component. lfx serves an input only where Python finds none."""

import re
from collections.abc import Iterator

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.runtime.construction.inspections.live import LiveComponent

_HINT = "Give the input another `name` in the code, or the variable another name in the template."


def inspect(live: LiveComponent) -> Iterator[DiagnosticDraft]:
    instance = live.instance
    own, attributes = type(instance), vars(instance)
    for name in dict.fromkeys([*instance._inputs, *live.values, *live.links]):
        if name in attributes:
            differs = name in live.links or (name in live.values and live.values[name] != attributes[name])
            if differs and name not in instance._attributes and not live.overrides("set_attributes"):
                cause = f"has an input {live.field_label(name)} whose name Langflow reserves for an attribute"
                yield DiagnosticDraft(code="input-shadowed", cause=cause, hint=_HINT, field=name, fails_vertex=True)
        elif name in instance._inputs and hasattr(own, name) and (line := _line_that_reads(live, name)):
            cause = f"reads `self.{name}` at line {line} of its code, which gives the class's attribute, not the input"
            hint = "Give the input another `name` in the code."
            yield DiagnosticDraft(code="input-shadowed", cause=cause, hint=hint, field=name, line=line)


def _line_that_reads(live: LiveComponent, name: str) -> int | None:
    """None also if the code seems to know: it sets the attribute, defines it as a method, or looks the input up."""
    word = re.escape(name)
    knows = (
        rf"""self\.{word} *=[^=]|def {word}\(|(_attributes|_inputs|_parameters|get_input)(\.get)?[\[(]["']{word}["']"""
    )
    if re.search(knows, live.source):
        return None
    # A call is meant for the method of that name.
    read = re.search(rf"^[^#\n]*\bself\.{word}\b(?!\()", live.source, re.MULTILINE)
    return read and live.source.count("\n", 0, read.start()) + 1
