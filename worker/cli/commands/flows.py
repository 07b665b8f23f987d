"""`flows`: the inventory, of Redis or of files."""

from collections.abc import Iterator
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from flow_assembler.client.inventory import Inventory, Selection
from flow_assembler.model.diagnostics import by_severity
from flow_assembler.model.summary import FlowSummary
from flow_assembler.settings import Settings, load_settings
from flow_assembler.store.keys import DEFAULT_TENANT
from worker.cli.connection import connected
from worker.cli.options import AsJson, RedisUrl, TenantName, known_codes
from worker.cli.output import inventory as output
from worker.cli.output import terminal
from worker.cli.output.terminal import count
from worker.exit_status import FLOW_AT_FAULT, OK

StatusChoice = Literal["assembled", "rejected", "failed"]


def flows(
    paths: Annotated[
        list[str] | None,
        Argument(metavar="PATH", help="List these files' flows, with no Redis. None of their code runs."),
    ] = None,
    tenant: TenantName = None,
    all_tenants: Annotated[bool, Option("--all-tenants", help="List every tenant's flows.")] = False,
    status: Annotated[StatusChoice | None, Option(help="Only flows with this status.")] = None,
    code: Annotated[str | None, Option("--code", metavar="CODE", help="Only flows with this diagnostic.")] = None,
    uses: Annotated[
        str | None,
        Option(metavar="NAME", help="Only flows with this component type, model, package or reference. Takes *."),
    ] = None,
    runnable: Annotated[
        bool | None, Option("--runnable/--not-runnable", help="Only flows that can run, or cannot.")
    ] = None,
    stale: Annotated[
        bool | None,
        Option("--stale/--not-stale", help="Only verdicts from an environment that no live worker has, or the others."),
    ] = None,
    wide: Annotated[bool, Option("--wide", help="Add columns for what each flow uses.")] = False,
    requirements: Annotated[
        bool, Option("--requirements", help="Print only what a server must have for the flows.")
    ] = False,
    redis_url: RedisUrl = None,
    as_json: AsJson = False,
) -> None:
    """List each flow's latest verdict, and what it uses."""
    settings = load_settings(redis_url=redis_url)
    known_codes([code] if code else [], "--code")
    selection = Selection(status, code, uses, runnable, stale)
    source = _Files(settings, paths, selection) if paths else _Stored(settings, tenant, all_tenants, selection)
    if requirements:
        number = output.print_requirements(source, as_json=as_json)
    elif as_json:
        number = output.print_lines(source)
    else:
        hidden = ["Tenant"] * (not all_tenants) + ["Age"] * bool(paths) + ([] if wide else output.USES_TITLES)
        number = output.print_table(source, hidden=hidden)
    if number or paths or selection != Selection():
        terminal.tell(f"{count(number, 'flow')}.")
    else:
        others = "" if all_tenants else " --all-tenants shows those of other tenants, such as Langflow's users."
        terminal.tell(f"There are no flows with an id.{others} To list files, give their paths.")
    if source.unknown_usages and (requirements or uses):
        terminal.tell(f"What {count(source.unknown_usages, 'flow')} would use is not known. {source.unknown_hint}")
    raise Exit(source.exit_status)


class _Stored:
    unknown_hint = "Such a flow was never read, or was stored by release 0.1 with no graph; `warm` mends the latter."
    exit_status = OK

    def __init__(self, settings: Settings, tenant: str | None, all_tenants: bool, selection: Selection) -> None:
        self._settings, self._inventory = settings, Inventory(settings, tenant, all_tenants, selection)

    @property
    def unknown_usages(self) -> int:
        return self._inventory.unknown_usages

    def __iter__(self) -> Iterator[FlowSummary]:
        with connected(self._settings) as connection:
            while (page := connection.run(self._inventory.next_page())) is not None:
                yield from page


class _Files:
    unknown_hint = "Such a file cannot be read as a flow, and `check` says why."

    def __init__(self, settings: Settings, paths: list[str], selection: Selection) -> None:
        self._settings, self._paths, self._selection = settings, paths, selection
        self.unknown_usages = 0

    @property
    def exit_status(self) -> int:
        """A misspelt path must not pass for a folder whose flows need nothing."""
        return FLOW_AT_FAULT if self.unknown_usages else OK

    def __iter__(self) -> Iterator[FlowSummary]:
        # Listing Redis needs none of the pipeline, which is slow to import.
        from flow_assembler.flows.files import read_flows
        from worker.cli.checking.gate import Gate
        from worker.cli.local_assembly import local_assembler

        with local_assembler(self._settings, instantiate=False) as assemble:
            for file in read_flows(self._paths, settings=self._settings, exclude=Gate().excludes):
                outcome = assemble(file)
                codes = list(dict.fromkeys(found.code for found in by_severity(outcome.diagnostics)))
                own = {"flow_id": file.origin, "tenant": DEFAULT_TENANT, "name": file.name, "codes": codes}
                flow = FlowSummary.model_validate(vars(outcome) | own)
                self.unknown_usages += flow.uses is None
                if self._selection.admits_verdict(flow) and self._selection.admits_usage(flow):
                    yield flow
