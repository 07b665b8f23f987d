"""`assemble`: through the queue."""

from collections.abc import Sequence

from flow_assembler.client.warmup import Order
from flow_assembler.flows.files import read_flows
from flow_assembler.settings import Settings
from flow_assembler.store.keys import Tenant
from worker.cli.commands.check import check
from worker.cli.dispatch import dispatcher
from worker.cli.output import terminal
from worker.cli.output.tally import Tally, count_for_the_bar
from worker.local import private_redis


def assemble(settings: Settings, paths: Sequence[str], tenant: Tenant, *, as_json: bool) -> int:
    if not (settings.redis_url or private_redis.server_program() or private_redis.is_running(settings)):
        terminal.tell(f"No Redis server is installed, so nothing is queued or cached. {private_redis.INSTALL_HINT}")
        return check(settings, paths, instantiate=True, strict=False, as_json=as_json)
    orders = (Order(file, tenant) for file in read_flows(paths, settings=settings))
    with dispatcher(settings) as queue, Tally(count_for_the_bar(paths, settings), as_json=as_json) as tally:
        for order, outcome in queue.outcomes(orders, "save"):
            tally.add(order.file, outcome)
    return tally.exit_status
