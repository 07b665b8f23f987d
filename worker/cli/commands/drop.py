"""`drop`: a flow, a tenant or a consumer group."""

from flow_assembler.settings import Settings
from flow_assembler.store import removal as dropping
from flow_assembler.store.keys import Tenant
from worker.cli.connection import connected
from worker.cli.output import terminal
from worker.cli.short_hashes import NOT_FOUND_HINT, hash_meant_by
from worker.exit_status import FLOW_AT_FAULT, OK


def drop(settings: Settings, kind: str, name: str, tenant: Tenant) -> int:
    with connected(settings) as link:
        if kind == "group":
            removed = link.run(dropping.drop_group(settings, name))
        elif kind == "tenant":
            removed = link.run(dropping.drop_tenant(settings, name))
        else:
            removed = link.run(dropping.drop_flow(settings, name, tenant))
            if not removed and (flow_hash := hash_meant_by(name, tenant, link)):
                removed = link.run(dropping.drop_hash(settings, flow_hash, tenant))
    if not removed:
        terminal.tell(f"There is no {kind} {name!r} to drop." + (f" {NOT_FOUND_HINT}" if kind == "flow" else ""))
        return FLOW_AT_FAULT
    terminal.out.print(terminal.line(f"Dropped the {kind} {name!r}."))
    return OK
