"""Works out each flow's whole verdict: the worker's, how its references stand just now, and what its real runs did."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from typing import NamedTuple

from flow_assembler.langflow import references
from flow_assembler.langflow.database import Header
from flow_assembler.langflow.listener import Change
from flow_assembler.langflow.mirror import Mirror, describes
from flow_assembler.langflow.outbox import Outbox
from flow_assembler.langflow.references import flows
from flow_assembler.langflow.references.cases import Case
from flow_assembler.langflow.revisions import moment_of
from flow_assembler.langflow.verdicts.verdict import Condition, Verdict, Verdicts
from flow_assembler.model.diagnostics import by_severity
from flow_assembler.model.outcomes import Event, Outcome
from flow_assembler.model.summary import Amendment, Runs
from flow_assembler.store import amendments, status
from flow_assembler.store.cache import pointers
from flow_assembler.store.submissions import Record

_BATCH = 500
# A flow is Fine again once it has gone on running for this long after a failure.
_FAILURE_FADES = timedelta(days=1)


class Judgement(NamedTuple):
    case: Case
    verdict: Verdict
    environment: str | None
    has_just_broken: bool

    def amendment(self, called_by: list[str]) -> Amendment:
        verdict = self.verdict
        return Amendment(
            flow_hash=verdict.flow_hash,
            environment=self.environment,
            status=verdict.status,
            runnable=verdict.runnable,
            condition=verdict.condition,
            codes=list(dict.fromkeys(found.code for found in verdict.diagnostics)),
            findings=self.case.findings,
            withdrawn=self.case.withdrawn,
            owner=verdict.owner_name,
            endpoint=verdict.endpoint_name,
            runs=verdict.runs,
            called_by=called_by,
        )


class _Report(NamedTuple):
    """What Redis has on a flow."""

    event: Event | None
    is_current: bool
    is_pending: bool


class Judge:
    """Its methods block, and raise `UnavailableError` without Redis or the database."""

    def __init__(self, mirror: Mirror, outbox: Outbox) -> None:
        self._mirror, self._outbox, self._settings, self._run = mirror, outbox, mirror.settings, mirror.run

    def verdicts(self, headers: Sequence[Header]) -> Verdicts:
        """For a route. Runs are as published, since Langflow's records of them are too large to read each time."""
        activity = self._run(status.read_activity(self._settings))
        published = self._run(amendments.read(self._settings, [(each.owner, each.flow_id) for each in headers]))
        runs = {flow_id: each.runs for (_, flow_id), each in published.items() if each.runs}
        judged = self.judge(headers, runs, activity.live_environments)
        # What changes outside the database, such as a file in S3, may show here first.
        if news := [key for (_, key), each in published.items() if each.findings != judged[key].case.findings]:
            self._mirror.give_notice(*news)
        verdicts = {flow_id: each.verdict for flow_id, each in judged.items()}
        return Verdicts(verdicts, len(activity.workers), activity.live_environments)

    def judge(self, headers: Sequence[Header], runs: Mapping[str, Runs], live: set[str]) -> dict[str, Judgement]:
        reports: dict[str, _Report] = {}
        open_cases = partial(self._open_cases, reports)
        cases = open_cases(headers)
        calls = flows.find_callees(cases, open_cases, self._mirror.database)
        references.resolve(cases.values(), self._mirror.database)
        flows.resolve(cases, calls)
        callers = callers_of({header.flow_id: cases[header.flow_id].callees for header in headers})
        return {
            flow_id: _judgement(cases[flow_id], reports[flow_id], runs.get(flow_id), callers[flow_id], live)
            for flow_id in (header.flow_id for header in headers)
        }

    def _open_cases(self, reports: dict[str, _Report], headers: Sequence[Header]) -> dict[str, Case]:
        cases = {}
        for start in range(0, len(headers), _BATCH):
            batch = {header.flow_id: header for header in headers[start : start + _BATCH]}
            # In the order in which a save passes through them, so that it is seen in one at least.
            unsent = {flow_id for flow_id in batch if self._outbox.holds(Change("flow", flow_id))}
            records = self._run(self._mirror.submissions.read(list(batch)))
            standings = self._run(self._mirror.submissions.standings(records))
            events = self._run(pointers.events(self._settings, {key: header.owner for key, header in batch.items()}))
            for flow_id, header in batch.items():
                record = records.get(flow_id) or Record(tenant=header.owner, revision=header.revision)
                is_on_its_way = flow_id in unsent or (flow_id in standings and standings[flow_id].has_open_job)
                is_submitted, event = describes(record, header) and not is_on_its_way, events.get(flow_id)
                is_current = bool(event and is_submitted and event.revision >= header.revision)
                is_pending = not (is_current if event else is_submitted and record.is_blank)
                reports[flow_id] = _Report(event, is_current, is_pending)
                cases[flow_id] = Case(header, event.to_outcome() if event else None)
        return cases


def callers_of(callees: Mapping[str, Sequence[str]]) -> dict[str, list[str]]:
    callers = defaultdict(list)
    for caller in sorted(key for key, own in callees.items() if own):
        for callee in set(callees[caller]):
            callers[callee].append(caller)
    return callers


def _judgement(case: Case, report: _Report, runs: Runs | None, callers: list[str], live: set[str]) -> Judgement:
    header, outcome, event = case.header, case.outcome, report.event
    saved_at = moment_of(header.revision)
    if runs and runs.failed_at and runs.failed_at < saved_at:
        runs = Runs(last_at=runs.last_at)
    verdict = Verdict(
        flow_id=header.flow_id,
        name=header.name,
        condition=_condition(outcome, runs, report.is_pending),
        status=outcome.status if outcome else None,
        runnable=outcome.runnable if outcome else None,
        current=report.is_current,
        pending=report.is_pending,
        stale=bool(event and live and event.environment not in live),
        flow_hash=event.flow_hash if event else None,
        diagnostics=tuple(by_severity(outcome.diagnostics)) if outcome else (),
        diagnostics_omitted=event.diagnostics_omitted if event else 0,
        dry_run=event.dry_run if event else None,
        saved_at=saved_at,
        owner_name=header.owner_name,
        endpoint_name=header.endpoint_name,
        runs=runs,
        called_by=tuple(callers),
    )
    return Judgement(case, verdict, event.environment if event else None, bool(event and event.change == "broke"))


def _condition(outcome: Outcome | None, runs: Runs | None, is_pending: bool) -> Condition:
    if outcome is None:
        return "waiting" if is_pending else "empty"
    if outcome.status == "rejected":
        return "broken"
    if outcome.status == "assembled" and not outcome.runnable:
        return "will-fail"
    if runs and runs.failed_at and runs.last_at - runs.failed_at < _FAILURE_FADES:
        return "runs-fail" if runs.last_failed else "runs-failed"
    if outcome.status != "assembled":
        return "unchecked"
    return "warnings" if any(found.severity == "warning" for found in outcome.diagnostics) else "fine"
