"""Brings Redis in line with one row of Langflow's database: submits the flow as it now stands, or drops it."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

from flow_assembler.flows.reading import to_bytes
from flow_assembler.langflow import database
from flow_assembler.langflow.database import Database, Header
from flow_assembler.langflow.listener import Change
from flow_assembler.langflow.refusals import Screen
from flow_assembler.model.base import to_json
from flow_assembler.model.errors import FlowError, RedisFullError
from flow_assembler.model.outcomes import Outcome, Reason
from flow_assembler.runtime.in_langflow import server_policy
from flow_assembler.settings import Settings
from flow_assembler.store import amendments, removal
from flow_assembler.store.jobs import producing
from flow_assembler.store.redis.connections import Connection
from flow_assembler.store.submissions import Record, Submissions, install_of


class Submitted(NamedTuple):
    record: Record
    size: int


def describes(record: Record, header: Header) -> bool:
    """Whether the record is of the flow as it stands, under the policy that holds now."""
    rules = server_policy.rules_for(is_superuser=header.owner_is_superuser).name
    is_same_save = (record.tenant, record.revision) == (header.owner, header.revision)
    return is_same_save and (record.is_blank or record.rules == rules)


class Mirror:
    def __init__(self, settings: Settings, langflow_database: Database, on_overtaken: Callable[[Change], None]) -> None:
        self.settings, self.database, self._on_overtaken = settings, langflow_database, on_overtaken
        self.run = Connection(settings, patience=0).run
        self._screen = Screen(settings, langflow_database)

    @cached_property
    def submissions(self) -> Submissions:
        identity = self.database.run(database.read_identity())
        return Submissions(self.settings, self.run(install_of(self.settings, identity)))

    def apply(self, change: Change, job_id: str) -> None:
        if change.table == "flow":
            self.update(change.id, job_id, "save")
        elif change.table != "user":
            self.give_notice(change.table)
        elif self.database.run(database.has_user(change.id)):
            self.run(self.submissions.request_pass())  # The user's role has changed, and with it the policy.
        else:
            self.run(removal.drop_tenant(self.settings, change.id))

    def update(self, flow_id: str, job_id: str, reason: Reason, outranking: int = 0) -> Submitted | None:
        """`outranking` is a revision that was in Redis before this call, and that the row is to replace."""
        submitted = self._update(flow_id, job_id, reason, outranking)
        self.give_notice(flow_id)
        return submitted

    def give_notice(self, *subjects: str) -> None:
        with suppress(RedisFullError):  # The publisher's next whole round catches up.
            self.run(self.submissions.give_notice(*subjects))

    def _update(self, flow_id: str, job_id: str, reason: Reason, outranking: int) -> Submitted | None:
        # The row is read last, so it is at least as new as anything that another process has recorded.
        record = self.run(self.submissions.read([flow_id])).get(flow_id)
        standing = record and self.run(self.submissions.standings({flow_id: record}))[flow_id]
        row = self.database.run(database.read_flow(flow_id))
        if record and not (row and row.canvas and row.header.owner == record.tenant):
            self._drop(flow_id, record.tenant)
        if not row:
            return None
        header = row.header
        if not row.canvas:
            blank = Record(tenant=header.owner, revision=header.revision, is_blank=True)
            self.run(self.submissions.write({flow_id: blank}))
            return None
        if record and standing:  # A row's time can go back, since an import keeps the time in its file.
            outranking = max(outranking, record.job_revision, standing.revision or 0)

        rules = server_policy.rules_for(is_superuser=header.owner_is_superuser)
        payload, refusal = self._under(rules, header, row.canvas)
        revision = max(header.revision, outranking)
        self.run(
            producing.submit(
                self.settings,
                payload,
                header.owner,
                flow_id=flow_id,
                revision=revision,
                reason=reason,
                job_id=job_id,
                refusal=refusal,
            )
        )
        is_retry = record and standing and standing.may_pass and describes(record, header)
        record = Record(
            tenant=header.owner,
            revision=header.revision,
            rules=rules.name,
            job_id=job_id,
            job_revision=revision,
            submitted_at=time.time(),
            retries=record.retries + 1 if record and is_retry else 0,
        )
        self.run(self.submissions.write({flow_id: record}))
        # Another thread or process may have recorded a later save just before this.
        if self.database.run(database.read_header(flow_id)) != header:
            self._on_overtaken(Change("flow", flow_id))
        return Submitted(record, len(payload))

    def _under(self, rules: server_policy.Rules, header: Header, canvas: str) -> tuple[bytes, Outcome | None]:
        """What a worker may be given, and the refusal if that is not the flow."""
        try:
            payload = to_bytes(f'{{"name":{to_json(header.name).decode()},"data":{canvas}}}', self.settings)
            if not any(rules):
                return payload, None
            screened = self._screen.apply(payload, rules)
            if isinstance(screened, bytes):
                return screened, None
            refusal = screened
        except FlowError as error:
            refusal = Outcome.from_diagnostics([error.diagnostic])
        return to_json({"name": header.name, "data": {"nodes": [], "edges": []}}), refusal

    def _drop(self, flow_id: str, tenant: str) -> None:
        self.run(removal.drop_latest(self.settings, flow_id, tenant))
        self.run(amendments.remove(self.settings, [(tenant, flow_id)]))
        self.run(self.submissions.remove(flow_id))
