"""`drop`: a flow, a tenant or a consumer group."""

from typing import Annotated, Literal

from typer import Argument, Exit

from flow_assembler.settings import load_settings
from flow_assembler.store import removal
from worker.cli.connection import connected
from worker.cli.options import RedisUrl, TenantName
from worker.cli.output import terminal
from worker.cli.short_hashes import NOT_FOUND_HINT, hash_meant_by
from worker.exit_status import FLOW_AT_FAULT


def drop(
    kind: Annotated[Literal["flow", "tenant", "group"], Argument(help="What to drop.")],
    name: Annotated[str, Argument(help="The flow's id or hash, the tenant, or the consumer group.")],
    redis_url: RedisUrl = None,
    tenant: TenantName = None,
) -> None:
    """Remove a cached flow, a tenant or a consumer group."""
    settings = load_settings(redis_url=redis_url)
    with connected(settings) as connection:
        if kind == "group":
            removed = connection.run(removal.drop_consumer_group(settings, name))
        elif kind == "tenant":
            removed = connection.run(removal.drop_tenant(settings, name))
        else:
            removed = connection.run(removal.drop_flow(settings, name, tenant))
            if not removed and (flow_hash := hash_meant_by(name, tenant, connection)):
                removed = connection.run(removal.drop_hash(settings, flow_hash, tenant))
    if not removed:
        terminal.tell(f"There is no {kind} {name!r} to drop." + (f" {NOT_FOUND_HINT}" if kind == "flow" else ""))
        raise Exit(FLOW_AT_FAULT)
    terminal.print_line(f"Dropped the {kind} {name!r}.")
