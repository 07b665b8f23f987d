"""`results`: the events of both streams."""

from typing import Annotated

from typer import Option

from flow_assembler.model.outcomes import Event
from flow_assembler.settings import load_settings
from flow_assembler.store.events.streams import Tail
from worker.cli.connection import connected
from worker.cli.options import AsJson, Notes, RedisUrl
from worker.cli.output import terminal
from worker.cli.output.verdicts import verdict


def results(
    follow: Annotated[bool, Option("--follow", "-f", help="Go on printing events as they come.")] = False,
    last: Annotated[int, Option(min=0, max=10**9, help="How many past events to read.")] = 100,
    redis_url: RedisUrl = None,
    tenant: Annotated[str | None, Option(help="Print only this tenant's.")] = None,
    notes: Notes = False,
    as_json: AsJson = False,
) -> None:
    """Print the events on the result streams. Takes nothing from a scheduler."""
    settings = load_settings(redis_url=redis_url)
    tail = Tail(settings)
    with connected(settings) as connection:
        events = connection.run(tail.recent(last))
        if follow or not events:
            terminal.tell("Following the result streams; Ctrl-C stops." if follow else "There are no events.")
        while True:
            for event in events:
                if tenant in (None, event.tenant):
                    _print(event, notes=notes, as_json=as_json)
            if not follow:
                return
            events = connection.run(tail.following())


def _print(event: Event, *, notes: bool, as_json: bool) -> None:
    if as_json:
        terminal.print_json(event)
    else:
        flow = f" of flow {event.flow_id}" if event.flow_id else ""
        subject = f"{event.reason}{flow} for tenant {event.tenant}, job {event.job_id}"
        terminal.out.print(*verdict(subject, event.to_outcome(), notes=notes), sep="\n")
