"""`jobs`: what waits, what runs, and what has failed and can be retried."""

from typing import Annotated

from typer import Option

from flow_assembler.model.errors import ArgumentError
from flow_assembler.model.summary import JobState, JobSummary
from flow_assembler.settings import load_settings
from flow_assembler.store.jobs import control
from worker.cli.connection import connected
from worker.cli.job_choice import FlowId
from worker.cli.options import AsJson, RedisUrl
from worker.cli.output import terminal


def jobs(
    tenant: Annotated[str | None, Option(help="Only this tenant's. Default: all tenants'.")] = None,
    flow: FlowId = None,
    state: Annotated[JobState | None, Option(help="Only those in this state. Default: all that are open.")] = None,
    failed: Annotated[bool, Option("--failed", help="Short for --state failed: those that can be retried.")] = False,
    redis_url: RedisUrl = None,
    as_json: AsJson = False,
) -> None:
    """List the jobs that wait and run, or those that have failed."""
    if failed and state not in (None, "failed"):
        raise ArgumentError("Give either --failed or --state.")
    state, everyone = "failed" if failed else state, tenant is None
    settings = load_settings(redis_url=redis_url)
    with connected(settings) as connection:
        found = connection.run(control.list_jobs(settings, tenant, all_tenants=everyone, state=state, flow_id=flow))
    if not found:
        terminal.tell(f"There are no {state or 'open'} jobs{' of that kind' if tenant or flow else ''}.")
    elif as_json:
        for job in found:
            terminal.print_json(job)
    else:
        titles = ["Job", "Tenant", "Flow", "Reason", "Queue", "State", "Age", "Tries", "Worker"]
        terminal.print_rows(titles, map(_row, found))


def _row(job: JobSummary) -> list[object]:
    state: str = job.state
    if job.running_seconds is not None:
        state += f" for {terminal.age(job.running_seconds)}"
    elif job.code:
        state += f": {job.code}"
    whose = [job.job_id, job.tenant, job.flow_id or "-"]
    return [*whose, job.reason, job.queue, state, terminal.age(job.age_seconds), job.attempts, job.worker or "-"]
