"""Follows the calls among a set of flows: those of one Langflow, or of one folder."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple, Self

from flow_assembler.model.diagnostics import Diagnostic, quote
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.references import MOST_LISTED, FlowReference


class Party(NamedTuple):
    """A flow, as far as calls are concerned."""

    name: str
    loads: bool
    stops: list[Diagnostic]  # What makes each of its runs fail.
    ends: list[str] | None  # None if they are not known.
    calls: list[tuple[FlowReference, str]]  # Each with the key of the flow that it finds.

    @classmethod
    def of(cls, name: str, outcome: Outcome, calls: list[tuple[FlowReference, str]]) -> Self:
        stops = [found for found in outcome.diagnostics if found.stops_run]
        ends = outcome.references.ends if outcome.references else None
        return cls(name, outcome.status != "rejected", stops, ends, calls)


def follow_calls(flows: Mapping[str, Party]) -> dict[str, list[Diagnostic]]:
    """Each call is found to fail once at most, so a ring ends the search."""
    findings: dict[str, list[Diagnostic]] = defaultdict(list)
    callers: dict[str, list[tuple[str, FlowReference]]] = defaultdict(list)
    for key, flow in flows.items():
        for call, callee in flow.calls:
            callers[callee].append((key, call))
            findings[key] += _changes(call, flows[callee])

    def stops_of(key: str) -> list[Diagnostic]:
        return flows[key].stops + [found for found in findings[key] if found.stops_run]

    pending = list(callers)
    while pending:
        callee = pending.pop()
        flow, stops, unharmed = flows[callee], stops_of(callee), []
        for key, call in callers.pop(callee, ()):
            # A caller may fill in the very field that a flow fails for when it runs alone.
            if flow.loads and all((found.vertex_id, found.field) in call.inputs for found in stops):
                unharmed.append((key, call))
                continue
            cause = f"runs the flow {quote(flow.name)}, which {'will fail' if flow.loads else 'is broken'}"
            stops_run = call.always_run if flow.loads else call.needed
            findings[key].append(call.finding("called-flow-fails", cause, "Mend that flow first.", stops_run=stops_run))
            pending.append(key)
        callers[callee] = unharmed
    for key, callees in _endless(flows).items():
        call = next(call for call, callee in flows[key].calls if callee in callees)
        cause = "starts a chain of flows that call each other with no way out"
        hint = "Put one of those calls behind an If-Else, or remove it."
        findings[key].append(call.finding("flows-call-in-a-ring", cause, hint, stops_run=False))
    return findings


def _changes(call: FlowReference, flow: Party) -> Iterator[Diagnostic]:
    if flow.ends is None or len(flow.ends) >= MOST_LISTED or not flow.loads:
        return
    hint = "Choose the flow again in the editor, and connect it anew."
    for vertex_id in call.outputs:
        if vertex_id not in flow.ends:
            cause = f"passes on the output {quote(vertex_id)}, which the flow {quote(flow.name)} no longer has"
            yield call.finding("called-flow-changed", cause, hint, stops_run=call.always_run)
    for vertex_id in dict.fromkeys(vertex_id for vertex_id, _ in call.inputs):
        if vertex_id not in flow.ends:
            cause = f"gives a value to the input {quote(vertex_id)}, which the flow {quote(flow.name)} no longer has"
            yield call.finding("called-flow-changed", cause, hint, stops_run=False)


def _endless(flows: Mapping[str, Party]) -> dict[str, set[str]]:
    """The flows that are left once all are taken away whose certain calls come to an end."""
    left = {key: {callee for call, callee in flow.calls if call.always_run} for key, flow in flows.items()}
    while ending := {key for key, callees in left.items() if not callees}:
        left = {key: callees - ending for key, callees in left.items() if callees}
    return left
