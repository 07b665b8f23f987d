"""Notices what a commit has changed. Langflow has no hook for that, so this listens to SQLAlchemy."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from sqlalchemy import event, inspect, select, true
from sqlalchemy.orm import ORMExecuteState, Session, SessionTransaction

from flow_assembler.langflow.log import cause_of, log

# The tables of what flows refer to, each with the kinds of reference that it decides.
_OF_VARIABLES = ("variable", "provider", "empty-field")
KINDS_BY_TABLE = {
    "variable": _OF_VARIABLES,
    "file": ("file",),
    "mcp_server": ("mcp-server",),
    "knowledge_base": ("knowledge-base",),
    "memory_base": ("memory-base",),
    "connection": ("connection",),
    "authz_share": (*_OF_VARIABLES, "connection"),
}


class Change(NamedTuple):
    """A row that was written or deleted. Which of the two, the database will say."""

    table: str
    id: str = ""  # Only for a flow or a user.


class ChangeListener:
    def __init__(self, send: Callable[[Change], None]) -> None:
        self._send = send
        # A transaction that is rolled back never commits, and its changes go when it goes.
        self._flushed = WeakKeyDictionary[SessionTransaction, dict[Change, None]]()
        self._listeners = {
            "after_flush": _never_raising(self._after_flush),
            "do_orm_execute": _never_raising(self._before_statement),
            "after_commit": _never_raising(self._after_commit),
        }

    def listen(self, sessions: type[Session]) -> None:
        for name, listener in self._listeners.items():
            event.listen(sessions, name, listener)

    def stop(self, sessions: type[Session]) -> None:
        for name, listener in self._listeners.items():
            event.remove(sessions, name, listener)

    def _after_flush(self, session: Session, _context: object) -> None:
        for row in (*session.new, *session.deleted, *session.dirty):
            table = getattr(row, "__tablename__", None)
            if (table == "flow" and (row not in session.dirty or session.is_modified(row))) or (
                table == "user" and (row in session.deleted or (row in session.dirty and _changes_role(row)))
            ):
                self._note(session, [Change(table, str(row.id))])
            elif table in KINDS_BY_TABLE:
                self._note(session, [Change(table)])

    def _before_statement(self, state: ORMExecuteState) -> None:
        """Langflow deletes with statements, which no flush sees. Its updates by statement change no canvas."""
        statement: Any = state.statement
        if state.is_delete and (table := statement.table).name in ("flow", "user"):
            doomed = select(table.c.id).where(true() if statement.whereclause is None else statement.whereclause)
            ids = state.session.scalars(doomed, state.parameters).all()
            self._note(state.session, (Change(table.name, str(each)) for each in ids))
        elif statement.is_dml and statement.table.name in KINDS_BY_TABLE:
            self._note(state.session, [Change(statement.table.name)])

    def _note(self, session: Session, changes: Iterable[Change]) -> None:
        self._flushed.setdefault(_current(session), {}).update(dict.fromkeys(changes))

    def _after_commit(self, session: Session) -> None:
        transaction = _current(session)
        changes = self._flushed.pop(transaction, {})
        if transaction.parent:  # Only a savepoint.
            self._flushed.setdefault(transaction.parent, {}).update(changes)
            return
        for change in changes:
            self._send(change)


def _changes_role(user: Any) -> bool:
    return bool(inspect(user).attrs.is_superuser.history.has_changes())


def _current(session: Session) -> SessionTransaction:
    transaction = session.get_nested_transaction() or session.get_transaction()
    assert transaction
    return transaction


def _never_raising(listener: Callable[..., None]) -> Callable[..., None]:
    def guarded(*arguments: object) -> None:
        try:
            listener(*arguments)
        except Exception as error:
            log.error("flow-assembler missed a save. %s The next reconciling catches up.", cause_of(error))

    return guarded
