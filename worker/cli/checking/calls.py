"""Resolves Run Flow and its like among the flows that one `check` reads."""

from collections.abc import Iterable, Iterator

from flow_assembler.flows.files import FlowFile
from flow_assembler.inspections.calls import Party, follow_calls
from flow_assembler.model.diagnostics import Diagnostic, quote
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.summary import amended

_HINT = "Add its file, unless the server has that flow already. An import has to keep the flow's id."


def with_calls_followed(flows: Iterable[tuple[FlowFile, Outcome]]) -> Iterator[tuple[FlowFile, Outcome]]:
    """A flow that calls another comes last, once all have been read."""
    parties: dict[str, Party] = {}
    callers: dict[str, tuple[FlowFile, Outcome]] = {}
    by_id: dict[str | None, str] = {}
    by_name: dict[str | None, list[tuple[str, str | None]]] = {}
    for number, (file, outcome) in enumerate(flows):
        parties[key := str(number)] = Party.of(file.name or file.origin, outcome, [])
        by_id[file.id] = key
        by_name.setdefault(file.name, []).append((key, file.id))
        if outcome.references and outcome.references.calls:
            callers[key] = file, outcome
        else:
            yield file, outcome

    missing: dict[str, list[Diagnostic]] = {key: [] for key in callers}
    for key, (_, outcome) in callers.items():
        for call in outcome.references.calls if outcome.references else ():
            # Langflow does not fall back on the name, but a file with no id may well be the flow.
            named = [each for each, flow_id in by_name.get(call.name, ()) if not (flow_id and call.flow_id)]
            found = [by_id[call.flow_id]] if call.flow_id and call.flow_id in by_id else named
            if len(found) == 1:
                parties[key].calls.append((call, found[0]))
            elif not found and len(parties) > 1:
                cause = f"runs the flow {quote(call.name)}, which is not among these files"
                missing[key].append(call.finding("called-flow-missing", cause, _HINT, stops_run=False))
    findings = follow_calls(parties)
    for key, (file, outcome) in callers.items():
        yield file, amended(outcome, missing[key] + findings[key], [])
