"""Connections to other services: the owner's, the instance's, and those shared with the owner. No token is read."""

from collections import defaultdict
from uuid import UUID

from langflow.services.database import models
from langflow.services.deps import get_authorization_service
from sqlalchemy import select

from flow_assembler.langflow.database import Database, rows
from flow_assembler.langflow.references.cases import Asked
from flow_assembler.model.diagnostics import quote
from flow_assembler.model.references import NamedReference


def resolve(asked: Asked[NamedReference], database: Database) -> None:
    if not hasattr(models, "Connection"):
        return  # This Langflow refuses the field's type, and the worker has said so.
    usable = database.run(_find({(case.header.owner, each.name) for case, each in asked}))
    for case, each in asked:
        if not (is_usable := usable[case.header.owner, each.name]):
            state = "the flow's owner lacks" if is_usable is None else "is not signed in"
            cause = f"uses the connection {quote(each.name)}, which {state}"
            hint = "Connect it in Settings > Connections, or choose another."
            case.add(each.finding("connection-missing", cause, hint, stops_run=each.needed))


async def _find(wanted: set[tuple[str, str]]) -> dict[tuple[str, str], bool | None]:
    """For each owner and handle, whether the connection has credentials. None if there is no such connection."""
    table = models.Connection
    query = select(
        table.provider_key, table.name, table.owner_id, table.id, table.secret.has() & (table.status != "revoked")
    )
    by_handle: dict[str, dict[str | None, tuple[UUID, bool]]] = defaultdict(dict)
    for provider, name, owner, connection_id, is_usable in await rows(query):
        by_handle[f"{provider}/{name}"][owner and str(owner)] = connection_id, bool(is_usable)
    service, found = get_authorization_service(), {}
    can_share = await service.is_enabled() and await service.supports_cross_user_fetch()
    for owner, handle in wanted:
        by_owner = by_handle[handle]
        chosen = by_owner.get(owner) or by_owner.get(None)
        if by_owner and can_share and not chosen:
            requests = [(f"connection:{connection_id}", "execute") for connection_id, _ in by_owner.values()]
            context = {"execution_principal_kind": "actor"}
            allowed = await service.batch_enforce(user_id=UUID(owner), domain="*", requests=requests, context=context)
            shared = [each for each, may in zip(by_owner.values(), allowed, strict=True) if may]
            chosen = shared[0] if len(shared) == 1 else None
        found[owner, handle] = chosen[1] if chosen else None
    return found
