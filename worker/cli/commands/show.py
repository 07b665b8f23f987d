"""`show`: finds one flow, and prints it as text or as a picture."""

import os
from itertools import islice
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from flow_assembler.client.lookup import outcome_of
from flow_assembler.flows.files import read_flows
from flow_assembler.model.diagnostics import listing
from flow_assembler.model.errors import ArgumentError
from flow_assembler.model.outcomes import Outcome
from flow_assembler.model.redaction import redact
from flow_assembler.model.summary import amended
from flow_assembler.settings import Settings, load_settings
from flow_assembler.store import amendments, status
from flow_assembler.store.cache import entries, pointers
from flow_assembler.store.keys import Tenant
from worker.cli.connection import connected
from worker.cli.local_assembly import local_assembler
from worker.cli.options import AsJson, Instantiate, RedisUrl, TenantName
from worker.cli.output import diagrams, terminal
from worker.cli.output.outline import outline
from worker.cli.output.verdicts import diagnostics, verdict
from worker.cli.short_hashes import NOT_FOUND_HINT, hash_meant_by
from worker.exit_status import FLOW_AT_FAULT, OK

_PICTURES = {"mermaid": diagrams.mermaid, "dot": diagrams.dot}
Format = Literal["text", "mermaid", "dot"]


def show(
    flow: Annotated[str, Argument(help="A file, a flow hash or a flow id.")],
    format: Annotated[Format, Option(help="Text for the terminal, or a picture's source.")] = "text",
    instantiate: Instantiate = False,
    redis_url: RedisUrl = None,
    tenant: TenantName = None,
    as_json: AsJson = False,
) -> None:
    """Show one graph: its layers, groups, links and diagnostics."""
    settings = load_settings(redis_url=redis_url)
    form = "json" if as_json else format
    is_file = flow == "-" or os.path.lexists(flow) or flow.lower().endswith((".json", ".zip"))
    outcome, is_stale = (
        (_from_file(settings, flow, instantiate), False) if is_file else _from_cache(settings, flow, tenant)
    )
    if outcome is None:
        terminal.tell(f"{flow!r} is no file, and the cache has no such hash or flow id. {NOT_FOUND_HINT}")
        raise Exit(FLOW_AT_FAULT)
    if form == "json":
        terminal.print_json(vars(redact(outcome)) | {"stale": is_stale})
    elif form == "text":
        terminal.out.print(
            *verdict(flow, outcome, is_stale=is_stale), *(outline(outcome.graph) if outcome.graph else ()), sep="\n"
        )
    else:
        for line in diagnostics(outcome.diagnostics):
            terminal.err.print(line)
        if outcome.graph:
            terminal.print_raw(_PICTURES[form](outcome.graph).encode())
    if is_stale:
        terminal.tell("The verdict is stale: no live worker has the packages and policy that gave it.")
    is_unchecked = any(found.code == "worker-lacks-package" for found in outcome.diagnostics)
    if outcome.status == "assembled" and not (outcome.graph or is_unchecked):
        terminal.tell("The graph has left the cache. Submit or warm the flow again.")
    raise Exit(OK if outcome.graph else FLOW_AT_FAULT)


def _from_file(settings: Settings, path: str, instantiate: bool) -> Outcome:
    file, *others = islice(read_flows([path], settings=settings), 2)
    if others:
        raise ArgumentError(f"{path} holds several flows, and `show` takes one.")
    with local_assembler(settings, instantiate=instantiate) as assemble:
        return assemble(file)


def _from_cache(settings: Settings, name: str, tenant: Tenant) -> tuple[Outcome | None, bool]:
    """The outcome, and whether it is stale."""
    with connected(settings) as connection:
        now = connection.run(status.read_activity(settings))
        event = connection.run(pointers.latest(settings, name, tenant))
        if not event and tenant is None and (tenants := connection.run(pointers.tenants_of(settings, name))):
            if len(tenants) > 1:
                raise ArgumentError(f"Several tenants have a flow {name!r}: {listing(tenants)}. Give --tenant.")
            event = connection.run(pointers.latest(settings, name, tenants[0]))
        if event:
            outcome = connection.run(outcome_of(settings, event)) or event.to_outcome()
            for amendment in connection.run(amendments.read(settings, [(event.tenant, name)])).values():
                if amendment.is_about(event.flow_hash, event.environment):
                    outcome = amended(outcome, amendment.findings, amendment.withdrawn)
            return outcome.named(event.name), event.environment not in now.live_environments
        if flow_hash := hash_meant_by(name, tenant, connection):
            found = connection.run(entries.environments_with(settings, tenant, flow_hash))
            for environment in sorted(
                found, key=lambda each: (each != now.environment, each not in now.live_environments)
            ):
                if stored := connection.run(entries.read_outcome(settings, tenant, flow_hash, environment)):
                    return stored, environment not in now.live_environments
    return None, False
