"""`dead-letters`: the events that a consumer group never acknowledged."""

from typing import Annotated

from typer import Exit, Option

from flow_assembler.model.errors import ArgumentError
from flow_assembler.settings import load_settings
from flow_assembler.store.events import dead_letters as store
from worker.cli.connection import connected
from worker.cli.options import AsJson, RedisUrl
from worker.cli.output import terminal
from worker.exit_status import FLOW_AT_FAULT, OK


def dead_letters(
    group: Annotated[str | None, Option(help="Only this consumer group's.")] = None,
    tenant: Annotated[str | None, Option(help="Only this tenant's.")] = None,
    job: Annotated[str | None, Option(help="Only this job's.")] = None,
    replay: Annotated[bool, Option("--replay", help="Deliver them again, each to the group that left it.")] = False,
    discard: Annotated[bool, Option("--discard", help="Delete them.")] = False,
    redis_url: RedisUrl = None,
    as_json: AsJson = False,
) -> None:
    """List, replay or discard the events that a scheduler never acknowledged."""
    if replay and discard:
        raise ArgumentError("Give either --replay or --discard.")
    settings = load_settings(redis_url=redis_url)
    with connected(settings) as connection:
        letters = [
            letter
            for letter in connection.run(store.read_all(settings))
            if group in (None, letter.group)
            and tenant in (None, letter.event.tenant)
            and job in (None, letter.event.job_id)
        ]
        if replay or discard:
            connection.run((store.replay if replay else store.discard)(settings, letters))
    if not letters:
        terminal.tell(f"There are no {'such ' if group or tenant or job else ''}dead letters.")
        raise Exit(FLOW_AT_FAULT if job else OK)
    if as_json:
        for letter in letters:
            terminal.print_json(letter)
    else:
        rows = [
            (
                each.group,
                each.event.job_id,
                each.event.tenant,
                each.event.flow_id or "-",
                each.event.reason,
                each.deliveries,
            )
            for each in letters
        ]
        terminal.print_rows(["Group", "Job", "Tenant", "Flow", "Reason", "Deliveries"], rows)
    if replay or discard:
        terminal.tell(f"{'Replayed' if replay else 'Discarded'} {terminal.count(len(letters), 'dead letter')}.")
