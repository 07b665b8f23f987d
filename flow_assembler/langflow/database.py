"""Reads flows from Langflow's database. Its sessions belong to the server's event loop, so threads go through `run`."""

import asyncio
import hashlib
from collections.abc import Coroutine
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

_PAGE = 500
_OLDEST_USERS = 100
_PATIENCE_SECONDS = 60


class Header(NamedTuple):
    flow_id: str
    name: str
    owner: str
    owner_name: str
    owner_is_superuser: bool
    revision: int
    workspace_id: UUID | None
    folder_id: UUID | None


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
    oldest = await _rows(select(User.id).order_by(User.create_at, User.id).limit(_OLDEST_USERS))
    url = make_url(get_db_service().database_url)
    address = (url.host, url.port, url.database)
    return Identity(_digest(address), [str(user) for (user,) in oldest], _digest((*address, oldest[:1])))


async def latest_flow_ids(count: int) -> list[str]:
    return [str(row[0]) for row in await _rows(_flows().order_by(Flow.updated_at.desc().nulls_last()).limit(count))]


async def read_headers(owner: str | None = None) -> list[Header]:
    """Of all users' flows, or of one's. No canvas is read, and no query holds the database for long."""
    query = _flows().order_by(Flow.id).limit(_PAGE)
    query = query.where(Flow.user_id == UUID(owner)) if owner else query
    rows = page = await _rows(query)
    while len(page) == _PAGE:
        page = await _rows(query.where(Flow.id > page[-1][0]))
        rows = rows + page
    return [_header(*row) for row in rows]


async def read_header(flow_id: str) -> Header | None:
    return next((_header(*row) for row in await _rows(_flows().where(Flow.id == UUID(flow_id)))), None)


async def read_flow(flow_id: str) -> SavedRow | None:
    # As text, so that the event loop does not parse it.
    for *header, canvas in await _rows(_flows(cast(Flow.data, Text)).where(Flow.id == UUID(flow_id))):
        return SavedRow(_header(*header), None if canvas in (None, "null", "{}") else canvas)
    return None


async def has_user(user_id: str) -> bool:
    return bool(await _rows(select(User.id).where(User.id == UUID(user_id))))


def _flows(*more: Any) -> Any:
    """The join leaves out Langflow's own starter flows, which have no owner."""
    columns = (Flow.id, Flow.name, User.id, User.username, User.is_superuser, Flow.updated_at)
    query = select(*columns, Flow.workspace_id, Flow.folder_id, *more)
    return query.join(User, User.id == Flow.user_id).where(Flow.is_component.is_not(True))


def _header(*row: Any) -> Header:
    flow_id, name, owner, user, is_superuser, at, workspace_id, folder_id = row
    revision = max(revision_at(at), 0) if at else 0
    return Header(str(flow_id), name, str(owner), user, is_superuser, revision, workspace_id, folder_id)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


async def _rows(query: Any) -> list[tuple[Any, ...]]:
    async with session_scope() as session:
        return [tuple(row) for row in await session.exec(query)]
