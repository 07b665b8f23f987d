"""The flows that Run Flow and its like call. Langflow looks among the owner's own, by id or else by name."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from uuid import UUID

from flow_assembler.inspections.calls import Party, follow_calls
from flow_assembler.langflow import database as tables
from flow_assembler.langflow.database import Database, Header
from flow_assembler.langflow.references.cases import Case
from flow_assembler.model.diagnostics import quote
from flow_assembler.model.references import FlowReference

Calls = dict[str, list[tuple[FlowReference, str]]]


def find_callees(
    cases: dict[str, Case], open_cases: Callable[[Sequence[Header]], dict[str, Case]], database: Database
) -> Calls:
    """Adds to `cases` each flow that they call, through all levels."""
    owners = {case.header.owner for case in cases.values() if any(each.kind == "flow" for each in case.references)}
    headers = database.run(tables.read_headers(owners=owners)) if owners else []
    by_id = {(header.owner, header.flow_id): header for header in headers}
    by_name = {(header.owner, header.name): header for header in headers}
    calls: Calls = {}
    while level := [case for flow_id, case in cases.items() if flow_id not in calls]:
        reached = {}
        for case in level:
            owner, calls[case.header.flow_id] = case.header.owner, []
            for each in (each for each in case.references if each.kind == "flow"):
                if callee := by_id.get((owner, _id(each.flow_id))) if each.flow_id else by_name.get((owner, each.name)):
                    calls[case.header.flow_id].append((each, callee.flow_id))
                    case.callees.append(callee.flow_id)
                    reached[callee.flow_id] = callee
                else:
                    cause = f"runs the flow {quote(each.name)}, which the flow's owner does not have"
                    is_namesake = (owner, each.name) in by_name
                    hint = "A flow of that name has another id, as after an import. " * is_namesake
                    hint += "Choose the flow again in the editor."
                    case.add(each.finding("called-flow-missing", cause, hint, stops_run=each.needed))
        cases |= open_cases([header for flow_id, header in reached.items() if flow_id not in cases])
    return calls


def resolve(cases: dict[str, Case], calls: Calls) -> None:
    """Once all else is known of each flow."""
    parties = {}
    for flow_id in {each for caller, own in calls.items() for _, callee in own for each in (caller, callee)}:
        name, outcome = cases[flow_id].header.name, cases[flow_id].outcome
        parties[flow_id] = Party.of(name, outcome, calls[flow_id]) if outcome else Party(name, True, [], None, [])
    for flow_id, findings in follow_calls(dict(sorted(parties.items()))).items():
        for finding in sorted(findings, key=lambda found: (found.vertex_id, found.message)):
            cases[flow_id].add(finding)


def _id(saved: str) -> str:
    with suppress(ValueError):
        return str(UUID(saved))
    return saved
