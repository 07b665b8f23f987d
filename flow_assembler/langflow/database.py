"""Reads flows from Langflow's database. Its sessions belong to the server's event loop, so threads go through `run`."""

import asyncio
import hashlib
import json
from collections.abc import Collection, Coroutine
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from langflow.services.database.models.flow.model import Flow
from langflow.services.database.models.user.model import User
from langflow.services.deps import get_db_service, session_scope
from sqlalchemy import Text, cast, make_url, select
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from flow_assembler.langflow.revisions import revision_at
from flow_assembler.model.errors import LangflowError
from flow_assembler.store.submissions import Identity

T = TypeVar("T")

_OLDEST_USERS = 100
_PATIENCE_SECONDS = 60
_LONGEST_BLANK = 1000


class Header(NamedTuple):
    flow_id: str
    name: str
    owner: str
    owner_name: str
    owner_is_superuser: bool
    revision: int
    workspace_id: UUID | None
    folder_id: UUID | None
    endpoint_name: str | None


class SavedRow(NamedTuple):
    header: Header
    canvas: str | None  # JSON, as it is stored. A new flow may have none yet.


class Database:
    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """For any thread but the loop's own."""
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            return future.result(_PATIENCE_SECONDS)
        except (TimeoutError, OperationalError, PoolTimeoutError) as error:
            future.cancel()
            raise LangflowError(f"Langflow's database does not answer ({type(error).__name__}).") from None


async def read_identity() -> Identity:
    oldest = await rows(select(User.id).order_by(User.create_at, User.id).limit(_OLDEST_USERS))
    url = make_url(get_db_service().database_url)
    address = (url.host, url.port, url.database)
    return Identity(_digest(address), [str(user) for (user,) in oldest], _digest((*address, oldest[:1])))


async def latest_flow_ids(count: int) -> list[str]:
    return [str(row[0]) for row in await rows(_flows().order_by(Flow.updated_at.desc().nulls_last()).limit(count))]


async def read_headers(*, owners: Collection[str] | None = None, ids: Collection[str] | None = None) -> list[Header]:
    """Of all flows, or of those that both arguments admit. No canvas is read."""
    query = _flows()
    for column, wanted in ((Flow.user_id, owners), (Flow.id, ids)):
        query = query if wanted is None else query.where(column.in_([UUID(each) for each in wanted]))
    return [_header(*row) for row in await rows(query)]


async def read_header(flow_id: str) -> Header | None:
    return next((_header(*row) for row in await rows(_flows().where(Flow.id == UUID(flow_id)))), None)


async def read_flow(flow_id: str) -> SavedRow | None:
    # As text, so that the event loop does not parse it.
    for *header, canvas in await rows(_flows(cast(Flow.data, Text)).where(Flow.id == UUID(flow_id))):
        return SavedRow(_header(*header), None if _is_blank(canvas) else canvas)
    return None


async def has_user(user_id: str) -> bool:
    return bool(await rows(select(User.id).where(User.id == UUID(user_id))))


def _flows(*more: Any) -> Any:
    """The join leaves out Langflow's own starter flows, which have no owner."""
    columns = (Flow.id, Flow.name, User.id, User.username, User.is_superuser, Flow.updated_at)
    query = select(*columns, Flow.workspace_id, Flow.folder_id, Flow.endpoint_name, *more)
    return query.join(User, User.id == Flow.user_id).where(Flow.is_component.is_not(True))


def _header(*row: Any) -> Header:
    flow_id, name, owner, user, is_superuser, at, *rest = row
    revision = max(revision_at(at), 0) if at else 0
    return Header(str(flow_id), name, str(owner), user, is_superuser, revision, *rest)


def _is_blank(canvas: str | None) -> bool:
    """As the editor makes a new flow, or leaves one whose components are all deleted."""
    if canvas is None or len(canvas) > _LONGEST_BLANK:
        return canvas is None
    saved = json.loads(canvas)
    return not saved or (isinstance(saved, dict) and saved.get("nodes") == saved.get("edges") == [])


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


async def rows(query: Any) -> list[tuple[Any, ...]]:
    async with session_scope() as session:
        return [tuple(row) for row in await session.exec(query)]
