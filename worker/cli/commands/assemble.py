"""`assemble`: through the queue."""

from typer import Exit

from flow_assembler.client.warmup import Order
from flow_assembler.flows.files import read_flows
from flow_assembler.settings import load_settings
from worker.cli.commands.check import check
from worker.cli.dispatch import dispatcher
from worker.cli.options import AsJson, Paths, RedisUrl, TenantName
from worker.cli.output import terminal
from worker.cli.output.tally import Tally, count_for_the_bar
from worker.local import private_redis


def assemble(paths: Paths, redis_url: RedisUrl = None, tenant: TenantName = None, as_json: AsJson = False) -> None:
    """Send flows through the queue, and wait for their outcomes."""
    settings = load_settings(redis_url=redis_url)
    if not (settings.redis_url or private_redis.server_program() or private_redis.is_running(settings)):
        terminal.tell(f"No Redis server is installed, so nothing is queued or cached. {private_redis.INSTALL_HINT}")
        check(paths, as_json=as_json)
        return
    orders = (Order(file, tenant) for file in read_flows(paths, settings=settings))
    with dispatcher(settings) as queue, Tally(count_for_the_bar(paths, settings), as_json=as_json) as tally:
        for order, outcome in queue.outcomes(orders, "save"):
            tally.add(order.file, outcome)
    raise Exit(tally.exit_status)
