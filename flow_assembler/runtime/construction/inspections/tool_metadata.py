"""Saved actions that match none of the component's tools. lfx hands an agent only the tools that an action names."""

from collections.abc import Iterator

import pandas
from lfx.base.tools import component_tool

from flow_assembler.model.construction import DiagnosticDraft
from flow_assembler.model.diagnostics import listing, quote
from flow_assembler.pipeline.nodes import TOOL_OUTPUT
from flow_assembler.runtime.construction.inspections.live import LiveComponent

_FIELD = "tools_metadata"
# A tool is named for its class if its method has one of these names.
_GENERIC = getattr(component_tool, "_GENERIC_OUTPUT_METHOD_NAMES", ())


def inspect(live: LiveComponent) -> Iterator[DiagnosticDraft]:
    instance = live.instance
    # lfx ignores the actions of older flows, whose field is a plain table.
    if not isinstance(live.values.get(_FIELD), pandas.DataFrame) or TOOL_OUTPUT not in instance._outputs_map:
        return
    if live.overrides("_get_tools", "to_toolkit"):  # Code that makes its own tools may need a server to do so.
        return
    actions = live.vertex.assembled["params"][_FIELD]["value"]
    saved = [action["tags"][0] for action in actions if action.get("tags") and action.get("status", True)]
    methods = {output.method for output in instance.outputs if output.tool_mode and output.method not in _GENERIC}
    if actions and methods.issuperset(saved):
        return  # Making the tools takes milliseconds.
    offered = [tool.tags[0] for tool in component_tool.ComponentToolkit(component=instance).get_tools()]
    stale = [quote(tag) for tag in saved if tag not in offered]
    if stale or (offered and not actions):
        fault = f"has an action that matches no method of its code: {listing(stale)}" if stale else "has no actions"
        effect = "does not get that tool" if len(stale) < len(saved) else "gets no tool from it"
        yield DiagnosticDraft(
            code="tool-metadata-stale",
            cause=f"{fault}. An agent {effect}",
            hint=f"Switch Tool Mode off and on again in the editor. The code offers: {listing(offered)}.",
            field=_FIELD,
        )
