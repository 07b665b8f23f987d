"""Reads a flow's versions in Langflow. Ours are known by their descriptions."""

import re
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import UUID

from langflow.services.database.models.flow.model import Flow
from langflow.services.database.models.flow_version.model import FlowVersion
from langflow.services.deps import get_settings_service
from sqlalchemy import func, select

from flow_assembler.langflow.database import rows
from flow_assembler.model.diagnostics import shorten

_START = "Before flow-assembler's fix"
_HASH_LENGTH = 12


class BeforeFix(NamedTuple):
    id: str
    made_at: datetime
    fixed_hash: str  # The start of the fixed flow's hash.


def description(user_name: str, fixed_hash: str) -> str:
    return f"{_START} {fixed_hash[:_HASH_LENGTH]}, which {shorten(user_name)} asked for"


async def last_of_ours(flow_id: str) -> BeforeFix | None:
    query = select(FlowVersion.id, FlowVersion.created_at, FlowVersion.description)
    query = query.where(FlowVersion.flow_id == UUID(flow_id), FlowVersion.description.startswith(_START))
    for version_id, made_at, text in await rows(query.order_by(FlowVersion.version_number.desc()).limit(1)):
        if found := re.match(f"{_START} (\\w+)", text):
            return BeforeFix(str(version_id), made_at.replace(tzinfo=made_at.tzinfo or UTC), found[1])
    return None


async def has_room(flow_id: str) -> bool:
    """Otherwise Langflow would delete the oldest for a new one."""
    ((count,),) = await rows(select(func.count()).where(FlowVersion.flow_id == UUID(flow_id)))
    return bool(count < get_settings_service().settings.max_flow_version_entries_per_flow)


async def precondition(flow_id: str) -> dict[str, str]:
    """The header with which Langflow refuses a write if another comes first. It has that since 1.13."""
    if not hasattr(Flow, "version_token"):
        return {}
    tokens = await rows(select(Flow.version_token).where(Flow.id == UUID(flow_id)))
    return {"If-Match": str(tokens[0][0])} if tokens and tokens[0][0] else {}
