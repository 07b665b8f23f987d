"""`warm`: once, or round after round."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing

from cachetools import TTLCache

from flow_assembler.client.warmup import Order, orders_for_files
from flow_assembler.flows.files import read_flows
from flow_assembler.model.errors import UnavailableError
from flow_assembler.settings import Settings
from flow_assembler.store.keys import Tenant
from worker.cli.dispatch import Dispatcher, dispatcher
from worker.cli.output import terminal
from worker.cli.output.tally import Tally, count_for_the_bar

_RETRY_UNCACHED_SECONDS = 600

# How many flows there are, if that is known, and what each needs.
Round = Callable[[], tuple[int | None, Iterable[Order]]]


def warm(
    settings: Settings, paths: Sequence[str], url: str | None, tenant: Tenant, interval: float | None, *, as_json: bool
) -> int:
    with ExitStack() as stack:
        if url:
            # httpx takes a while to import, and no other command needs it.
            from flow_assembler.langflow.rest_api import LangflowServer
            from flow_assembler.langflow.rest_warmup import orders_for_server

            server = stack.enter_context(closing(LangflowServer(url, settings)))
        queue = stack.enter_context(dispatcher(settings))

        def next_round() -> tuple[int | None, Iterable[Order]]:
            if url:
                return orders_for_server(server, queue.link)
            files = read_flows(paths, settings=settings)
            return count_for_the_bar(paths, settings), orders_for_files(files, tenant, queue.link)

        rounds = _Rounds(queue, next_round, as_json=as_json)
        # A wrong address or key stops the first round. Later faults are taken to pass.
        status = rounds.run(only_news=False)
        while interval is not None:
            time.sleep(interval)
            try:
                rounds.run(only_news=True)
            except UnavailableError as error:
                terminal.complain(error)
        return status


class _Rounds:
    def __init__(self, queue: Dispatcher, next_round: Round, *, as_json: bool) -> None:
        self._queue, self._next_round, self._as_json = queue, next_round, as_json
        # What is never cached, such as a flow that hangs, would otherwise be tried in every round.
        self._uncached: TTLCache[int, bool] = TTLCache(100_000, _RETRY_UNCACHED_SECONDS)

    def run(self, *, only_news: bool) -> int:
        total, orders = self._next_round()
        if only_news:
            total, orders = 1, (each for each in orders if not each.cached and hash(each.file) not in self._uncached)
        elif total == 0:
            terminal.tell("There are no flows to warm.")
        with Tally(total, as_json=self._as_json) as tally:
            for order, outcome in self._queue.outcomes(orders, "warmup"):
                tally.add(order.file, outcome)
                if outcome.status == "failed" or not outcome.flow_hash:
                    self._uncached[hash(order.file)] = True
        return tally.exit_status
