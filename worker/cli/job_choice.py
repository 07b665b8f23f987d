"""Which jobs `cancel` and `retry` are to act on, and how they go through them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from typer import Argument, Exit, Option

from flow_assembler.model.errors import ArgumentError, NotRetriableError, UnknownFlowError, UnknownJobError
from flow_assembler.model.summary import JobState
from flow_assembler.settings import load_settings
from flow_assembler.store.jobs import control
from flow_assembler.store.keys import DEFAULT_TENANT
from flow_assembler.store.redis.connections import Connection
from worker.cli.connection import connected
from worker.cli.output import terminal
from worker.exit_status import FLOW_AT_FAULT

JobIds = Annotated[list[str] | None, Argument(metavar="[JOB]...", help="Ids, as `jobs` lists them.")]
Owner = Annotated[str | None, Option(help="Whose jobs. Default: whoever has a job that is named, or else `default`.")]
FlowId = Annotated[str | None, Option("--flow", metavar="FLOW_ID", help="The jobs of this flow.")]
Every = Annotated[bool, Option("--all", help="All the jobs of the tenant.")]
AllTenants = Annotated[bool, Option("--all-tenants", help="With --all or --flow: those of all tenants.")]

# Acts on one job of a tenant. Returns a sentence about it, and the fields for --json.
Action = Callable[[Connection, str, str], tuple[str, dict[str, object]]]


@dataclass(frozen=True)
class Choice:
    job_ids: list[str] | None
    tenant: str | None
    flow_id: str | None
    every: bool
    all_tenants: bool
    state: JobState | None  # Of the jobs that --all and --flow stand for. None is all that are open.

    def __post_init__(self) -> None:
        if bool(self.job_ids) == (self.every or self.flow_id is not None):
            raise ArgumentError("Give either the ids of jobs, or --flow or --all.")

    def apply(self, act: Action, redis_url: str | None, *, as_json: bool) -> None:
        """A job that cannot be acted on does not stop the others."""
        has_failed = False
        with connected(load_settings(redis_url=redis_url)) as connection:
            chosen = self._find(connection)
            for job_id, tenant in chosen:
                try:
                    sentence, fields = act(connection, job_id, tenant)
                except (UnknownJobError, UnknownFlowError, NotRetriableError) as error:
                    has_failed = True
                    terminal.complain(error)
                    sentence, fields = "", {"error": error.code}
                if as_json:
                    terminal.print_json({"job_id": job_id, "tenant": tenant} | fields)
                elif sentence:
                    terminal.print_line(sentence)
        if not chosen:
            terminal.tell(f"There are no such {self.state or 'open'} jobs.")
        if has_failed:
            raise Exit(FLOW_AT_FAULT)

    def _find(self, connection: Connection) -> list[tuple[str, str]]:
        """Each job's id and tenant."""
        settings = connection.settings
        if not self.job_ids:
            listing = control.list_jobs(
                settings, self.tenant, all_tenants=self.all_tenants, state=self.state, flow_id=self.flow_id
            )
            found = connection.run(listing)
            # Those that wait go first, or a slot that comes free would start one of them.
            return [(job.job_id, job.tenant) for job in sorted(found, key=lambda job: job.state == "running")]
        if self.tenant is not None:
            return [(job_id, self.tenant) for job_id in dict.fromkeys(self.job_ids)]
        owners = connection.run(control.owners(settings, self.job_ids))
        if shared := [job_id for job_id, tenants in owners.items() if len(tenants) > 1]:
            raise ArgumentError(f"Several tenants have a job {shared[0]!r}. Give --tenant.")
        return [(job_id, tenants[0] if tenants else DEFAULT_TENANT) for job_id, tenants in owners.items()]
