"""A value that the component's own input refuses. lfx hands the values to the inputs only when the vertex runs."""

import warnings
from collections.abc import Iterator
from typing import Any

from lfx.inputs import inputs

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.diagnostics import shorten
from flow_assembler.runtime.construction.faults import describe
from flow_assembler.runtime.construction.inspections.live import LiveComponent

_LONGEST_REASON = 5_000
# These inputs take any value of that type. Most values are such, and need not be tried.
_TAKE_ANY: dict[type, set[Any]] = {
    str: {inputs.StrInput, inputs.MessageInput, inputs.MessageTextInput, inputs.MultilineInput}
    | {inputs.SecretStrInput, inputs.DropdownInput, inputs.PromptInput},
    bool: {inputs.BoolInput},
    int: {inputs.IntInput},
    float: {inputs.FloatInput, inputs.SliderInput},
}


def inspect(live: LiveComponent) -> Iterator[DiagnosticDraft]:
    if live.overrides("set_attributes", "_validate_inputs"):
        return
    template = live.vertex.data["node"]["template"]
    for name, own in live.instance._inputs.items():
        if name in live.values:
            yield from _refusal(live, name, own, live.values[name])
        elif isinstance(own, inputs.BoolInput) and name not in live.links:
            yield from _number_for_switch(live, name, own, template.get(name, {}))


def _refusal(live: LiveComponent, name: str, own: Any, value: Any) -> Iterator[DiagnosticDraft]:
    # A model's input takes anything, and would look a bare name up in the providers' lists.
    if type(own) in _TAKE_ANY.get(type(value), ()) or isinstance(own, inputs.ModelInput):
        return
    if type(value) is type(own.value) and value == own.value and "value" in own.model_fields_set:
        return  # The input took this very value as its default.
    try:
        with warnings.catch_warnings(action="ignore"):
            own.value = value
    except (ValueError, TypeError, ArithmeticError) as error:
        reason = describe(error).removeprefix("value: ").removeprefix(": ").removeprefix("Value error, ")
        reason = shorten(reason.partition("\n")[0], _LONGEST_REASON).encode(errors="replace").decode()
        yield DiagnosticDraft(
            code="value-refused",
            cause=f"refuses the value in its field {live.field_label(name)}: {reason}",
            hint="Enter a value of the field's kind in the editor.",
            field=name,
            fails_vertex=True,
        )


def _number_for_switch(live: LiveComponent, name: str, own: Any, field: Any) -> Iterator[DiagnosticDraft]:
    """lfx drops the number, which shows only if the input's default is the opposite."""
    value = field.get("value")
    if field.get("show") and type(value) in (int, float) and bool(value) != bool(field.get("default") or own.value):
        yield DiagnosticDraft(
            code="value-misread",
            cause=f"has a number in its switch {live.field_label(name)}, so the component gets the field's default",
            hint="Set the switch in the editor, or save JSON's `true` or `false`.",
            field=name,
        )
