"""What is known about each of some flows, and whether that is about the flow as it is saved now."""

from collections.abc import Sequence
from typing import NamedTuple

from flow_assembler.langflow.database import Header
from flow_assembler.langflow.listener import Change
from flow_assembler.langflow.mirror import Mirror, describes
from flow_assembler.langflow.outbox import Outbox
from flow_assembler.model.base import Model
from flow_assembler.model.diagnostics import Diagnostic, by_severity
from flow_assembler.model.dry_run import DryRun
from flow_assembler.model.outcomes import Event, Status
from flow_assembler.store import status
from flow_assembler.store.cache import pointers
from flow_assembler.store.submissions import Record

_BATCH = 200


class Verdict(Model):
    flow_id: str
    name: str
    status: Status | None = None  # None until the flow has had a verdict.
    runnable: bool | None = None
    current: bool  # The verdict is on the flow as it is saved now.
    pending: bool  # One is still to come. A flow with no canvas is neither current nor pending.
    stale: bool = False  # It comes from an environment that none of the live workers has.
    flow_hash: str | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    diagnostics_omitted: int = 0
    dry_run: DryRun | None = None


class Verdicts(NamedTuple):
    by_flow: dict[str, Verdict]
    workers: int


def read_verdicts(headers: Sequence[Header], mirror: Mirror, outbox: Outbox) -> Verdicts:
    """Blocks, and raises `UnavailableError` without Redis."""
    activity = mirror.run(status.read_activity(mirror.settings))
    environments = activity.live_environments
    verdicts = {}
    for start in range(0, len(headers), _BATCH):
        batch = {header.flow_id: header for header in headers[start : start + _BATCH]}
        # In the order in which a save passes through them, so that it is seen in one at least.
        unsent = {flow_id for flow_id in batch if outbox.holds(Change("flow", flow_id))}
        records = mirror.run(mirror.submissions.read(list(batch)))
        standings = mirror.run(mirror.submissions.standings(records))
        events = mirror.run(
            pointers.events(mirror.settings, {flow_id: header.owner for flow_id, header in batch.items()})
        )
        for flow_id, header in batch.items():
            record = records.get(flow_id) or Record(tenant=header.owner, revision=header.revision)
            is_on_its_way = flow_id in unsent or (flow_id in standings and standings[flow_id].has_open_job)
            is_submitted = describes(record, header) and not is_on_its_way
            verdicts[flow_id] = _verdict(header, events.get(flow_id), is_submitted, record.is_blank, environments)
    return Verdicts(verdicts, len(activity.workers))


def _verdict(header: Header, event: Event | None, is_submitted: bool, is_blank: bool, live: set[str]) -> Verdict:
    if not event:
        return Verdict(flow_id=header.flow_id, name=header.name, current=False, pending=not (is_submitted and is_blank))
    is_current = is_submitted and event.revision >= header.revision
    return Verdict(
        flow_id=header.flow_id,
        name=header.name,
        status=event.status,
        runnable=event.runnable,
        current=is_current,
        pending=not is_current,
        stale=bool(live) and event.environment not in live,
        flow_hash=event.flow_hash,
        diagnostics=tuple(by_severity(event.diagnostics)),
        diagnostics_omitted=event.diagnostics_omitted,
        dry_run=event.dry_run,
    )
