"""`warm`: once, or round after round."""

import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from typing import Annotated

from cachetools import TTLCache
from typer import Argument, Exit, Option

from flow_assembler.client.warmup import Order, orders_for_files
from flow_assembler.flows.files import read_flows
from flow_assembler.model.errors import ArgumentError, UnavailableError
from flow_assembler.settings import load_settings
from worker.cli.dispatch import Dispatcher, dispatcher
from worker.cli.options import PATH_HELP, AsJson, Notes, RedisUrl, TenantName
from worker.cli.output import terminal
from worker.cli.output.progress import count_for_the_bar
from worker.cli.output.tally import Tally

_RETRY_UNCACHED_SECONDS = 600

# How many flows there are, if that is known, and what each needs.
Round = Callable[[], tuple[int | None, Iterable[Order]]]


def warm(
    paths: Annotated[list[str] | None, Argument(metavar="PATH", help=PATH_HELP)] = None,
    langflow_url: Annotated[str | None, Option(help="Read this server's flows. Needs LANGFLOW_API_KEY.")] = None,
    watch: Annotated[bool, Option("--watch", help="Go on, and warm what changes.")] = False,
    interval: Annotated[float, Option(min=0.1, max=86400, help="Seconds between the rounds of --watch.")] = 10,
    redis_url: RedisUrl = None,
    tenant: TenantName = None,
    notes: Notes = False,
    as_json: AsJson = False,
) -> None:
    """Fill the cache from files or from Langflow, behind other work."""
    if bool(paths) == bool(langflow_url):
        raise ArgumentError("Give either PATH or --langflow-url.")
    if langflow_url and tenant is not None:
        raise ArgumentError("--tenant does not go with --langflow-url: each flow's owner is its tenant.")
    if watch and "-" in (paths or ()):
        raise ArgumentError("--watch cannot read standard input again.")
    settings = load_settings(redis_url=redis_url)
    with ExitStack() as stack:
        if langflow_url:
            # httpx takes a while to import, and no other command needs it.
            from flow_assembler.langflow.rest_api import LangflowServer
            from flow_assembler.langflow.rest_warmup import orders_for_server

            server = stack.enter_context(closing(LangflowServer(langflow_url, settings)))
        queue = stack.enter_context(dispatcher(settings))

        def next_round() -> tuple[int | None, Iterable[Order]]:
            if langflow_url:
                return orders_for_server(server, queue.connection)
            files = read_flows(paths or [], settings=settings)
            return count_for_the_bar(paths or [], settings), orders_for_files(files, tenant, queue.connection)

        rounds = _Rounds(queue, next_round, notes=notes, as_json=as_json)
        # A wrong address or key stops the first round. Later faults are taken to pass.
        status = rounds.run(only_news=False)
        while watch:
            time.sleep(interval)
            try:
                rounds.run(only_news=True)
            except UnavailableError as error:
                terminal.complain(error)
        raise Exit(status)


class _Rounds:
    def __init__(self, queue: Dispatcher, next_round: Round, *, notes: bool, as_json: bool) -> None:
        self._queue, self._next_round, self._notes, self._as_json = queue, next_round, notes, as_json
        # What is never cached, such as a flow that hangs, would otherwise be tried in every round.
        self._uncached: TTLCache[int, bool] = TTLCache(100_000, _RETRY_UNCACHED_SECONDS)

    def run(self, *, only_news: bool) -> int:
        total, orders = self._next_round()
        if only_news:
            total, orders = 1, (each for each in orders if not each.cached and hash(each.file) not in self._uncached)
        elif total == 0:
            terminal.tell("There are no flows to warm.")
        with Tally(total, as_json=self._as_json, notes=self._notes) as tally:
            for order, outcome in self._queue.outcomes(orders, "warmup"):
                tally.add(order.file, outcome)
                if outcome.status == "failed" or not outcome.flow_hash:
                    self._uncached[hash(order.file)] = True
        return tally.exit_status
