"""Follows what Langflow records of real runs: a job for each run, and a transaction for each component in it.

Only times, ids and statuses are read. An error's text may quote a secret, so it stays in Langflow's database.
"""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from langflow.services.database.models.jobs.model import Job, JobStatus, JobType
from langflow.services.database.models.transactions.model import TransactionTable
from sqlalchemy import func, select

from flow_assembler.langflow.database import Database, rows
from flow_assembler.langflow.revisions import moment_of, revision_at
from flow_assembler.model.diagnostics import shorten
from flow_assembler.model.summary import Runs

# Langflow writes its transactions a little later, in batches.
_OVERLAP = timedelta(seconds=15)
_ENDINGS = (JobStatus.COMPLETED, JobStatus.FAILED, JobStatus.TIMED_OUT)


@dataclass
class _Times:
    """In microseconds. Each only grows, so a record may be read twice."""

    success: int = 0
    failed_job: int = 0
    error: tuple[int, str] = (0, "")  # With the vertex. A run in the Playground fails in a job that completes.

    def runs(self) -> Runs:
        failure = max(self.failed_job, self.error[0])
        return Runs(
            last_at=moment_of(max(self.success, failure)),
            failed_at=moment_of(failure) if failure else None,
            failed_vertex=shorten(self.error[1]) or None if self.error[0] >= self.failed_job else None,
            last_failed=failure >= self.success,
        )


class RunLog:
    def __init__(self, database: Database) -> None:
        self.by_flow: dict[str, Runs] = {}
        self._database, self._times = database, dict[str, _Times]()
        self._since = moment_of(0)

    def catch_up(self) -> set[str]:
        """Returns the flows of which there is news."""
        now = datetime.now(UTC)
        ended = (Job.type == JobType.WORKFLOW) & Job.status.in_(_ENDINGS) & (Job.finished_timestamp > self._since)
        jobs = self._latest(Job.created_timestamp, ended, Job.flow_id, Job.status)
        step = TransactionTable
        since = self._since if getattr(step.timestamp.type, "timezone", True) else self._since.replace(tzinfo=None)
        steps = self._latest(step.timestamp, step.timestamp > since, step.flow_id, step.status, step.vertex_id)
        with_job = {flow_id for flow_id, *_ in jobs}
        for flow_id, status, at in jobs:
            times = self._times.setdefault(flow_id, _Times())
            if status == JobStatus.COMPLETED:
                times.success = max(times.success, at)
            else:
                times.failed_job = max(times.failed_job, at)
        for flow_id, status, vertex_id, at in steps:
            times = self._times.setdefault(flow_id, _Times())
            if status == "error":
                times.error = max(times.error, (at, vertex_id))
            elif flow_id not in with_job:  # Such as a flow that another has called.
                times.success = max(times.success, at)
        self._since = now - _OVERLAP
        found = {flow_id: self._times[flow_id].runs() for flow_id, *_ in (*jobs, *steps)}
        news = {flow_id for flow_id, runs in found.items() if runs != self.by_flow.get(flow_id)}
        self.by_flow |= found
        return news

    def _latest(self, time: Any, condition: Any, *keys: Any) -> list[tuple[Any, ...]]:
        found = self._database.run(rows(select(*keys, func.max(time)).where(condition).group_by(*keys)))
        return [(str(flow_id), *rest, revision_at(at)) for flow_id, *rest, at in found]
