"""Remembers which hash a Langflow server's flow had at which revision, so that `warm` need not fetch it again."""

from flow_assembler.settings import Settings
from flow_assembler.store.keys import Tenant, TenantKeys
from flow_assembler.store.redis.operations import Operation, ask


def remember(settings: Settings, tenant: Tenant, flow_id: str, revision: int, flow_hash: str) -> Operation[None]:
    key = TenantKeys(settings.prefix, tenant).of("fetched", flow_id)
    yield from ask(("SET", key, f"{revision}:{flow_hash}", "EX", settings.pointer_ttl_seconds))


def recall(settings: Settings, tenant: Tenant, flow_id: str, revision: int) -> Operation[str | None]:
    (stored,) = yield from ask(("MGET", TenantKeys(settings.prefix, tenant).of("fetched", flow_id)))
    at, _, flow_hash = (stored or b"").decode(errors="replace").partition(":")
    return flow_hash if at == str(revision) else None
