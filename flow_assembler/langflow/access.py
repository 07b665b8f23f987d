"""Who may see which flow's verdict. Langflow decides, but where its authorization is off a superuser sees them all."""

from typing import Any
from uuid import UUID

from langflow.api.v1.authz_route_dependencies import get_authorized_flow_for_read, get_authorized_flow_for_write
from langflow.services.authorization import filter_visible_resources
from langflow.services.authorization.utils import _resolve_authz_domain
from langflow.services.deps import get_authorization_service, get_settings_service

from flow_assembler.langflow import database
from flow_assembler.langflow.database import Header


async def require_readable(flow_id: UUID, user: Any, session: Any) -> None:
    """Raises Langflow's own 404."""
    if not sees_all(user):
        await get_authorized_flow_for_read(flow_id, user, session)


async def require_writable(flow_id: UUID, user: Any, session: Any) -> None:
    if not sees_all(user):
        await get_authorized_flow_for_write(flow_id, user, session)


def opens_in_editor(user: Any, header: Header) -> bool:
    """For a flow that the user may read here."""
    return header.owner == str(user.id) or not sees_all(user)


async def may_list_others(user: Any) -> bool:
    """Langflow looks beyond a user's own flows only with an authorization plugin that can judge them."""
    if sees_all(user):
        return True
    service = get_authorization_service()
    return bool(user.is_superuser and await service.is_enabled() and await service.supports_cross_user_fetch())


async def readable_headers(user: Any, *, everyone: bool) -> list[Header]:
    """`everyone` counts only for a user who `may_list_others`."""
    everyone = everyone and await may_list_others(user)
    readable: list[Header] = await filter_visible_resources(
        user,
        resource_type="flow",
        candidates=await database.read_headers(owners=None if everyone else [str(user.id)]),
        key=lambda header: UUID(header.flow_id),
        domain_extractor=lambda header: _resolve_authz_domain(header.workspace_id, header.folder_id),
        owner_extractor=lambda header: UUID(header.owner),
    )
    return readable


def sees_all(user: Any) -> bool:
    auth = get_settings_service().auth_settings
    return bool(user.is_superuser and auth.AUTHZ_SUPERUSER_BYPASS and not auth.AUTHZ_ENABLED)
