"""`assemble`: through the queue."""

from functools import partial

from typer import Exit

from flow_assembler.client.warmup import Order
from flow_assembler.flows.files import read_flows
from flow_assembler.settings import load_settings
from worker.cli.dispatch import dispatcher
from worker.cli.local_assembly import local_assembler
from worker.cli.options import AsJson, Notes, Paths, RedisUrl, TenantName
from worker.cli.output import terminal
from worker.cli.output.progress import count_for_the_bar
from worker.cli.output.tally import Tally
from worker.local import private_redis


def assemble(
    paths: Paths, redis_url: RedisUrl = None, tenant: TenantName = None, notes: Notes = False, as_json: AsJson = False
) -> None:
    """Send flows through the queue, and wait for their outcomes."""
    settings = load_settings(redis_url=redis_url)
    files = read_flows(paths, settings=settings)
    new_tally = partial(Tally, count_for_the_bar(paths, settings), as_json=as_json, notes=notes)
    if not (settings.redis_url or private_redis.server_program() or private_redis.is_running(settings)):
        terminal.tell(f"No Redis server is installed, so nothing is queued or cached. {private_redis.INSTALL_HINT}")
        with local_assembler(settings, instantiate=True) as assemble_here, new_tally() as tally:
            for file in files:
                tally.add(file, assemble_here(file))
    else:
        with dispatcher(settings) as queue, new_tally() as tally:
            for order, outcome in queue.outcomes((Order(file, tenant) for file in files), "save"):
                tally.add(order.file, outcome)
    raise Exit(tally.exit_status)
