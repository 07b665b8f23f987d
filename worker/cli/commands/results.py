"""`results`: the events of both streams."""

from flow_assembler.model.outcomes import Event
from flow_assembler.settings import Settings
from flow_assembler.store.streams import Tail
from worker.cli.connection import connected
from worker.cli.output import terminal
from worker.cli.output.verdicts import verdict


def results(settings: Settings, last: int, tenant: str | None, *, follow: bool, as_json: bool) -> None:
    tail = Tail(settings)
    with connected(settings) as link:
        events = link.run(tail.recent(last))
        if follow or not events:
            terminal.tell("Following the result streams; Ctrl-C stops." if follow else "There are no events.")
        while True:
            for event in events:
                if tenant in (None, event.tenant):
                    _print(event, as_json=as_json)
            if not follow:
                return
            events = link.run(tail.following())


def _print(event: Event, *, as_json: bool) -> None:
    if as_json:
        terminal.print_json(event)
    else:
        flow = f" of flow {event.flow_id}" if event.flow_id else ""
        subject = f"{event.reason}{flow} for tenant {event.tenant}, job {event.job_id}"
        terminal.out.print(*verdict(subject, event.to_outcome()), sep="\n")
