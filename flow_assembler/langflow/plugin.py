"""Submits each save that Langflow commits. Langflow has no save hook, so this listens to its database session."""

import logging
import os
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from sqlalchemy import event
from sqlalchemy.orm import Session, SessionTransaction

from flow_assembler.flows.reading import to_bytes
from flow_assembler.langflow.outbox import Outbox, Save
from flow_assembler.langflow.revisions import revision_at
from flow_assembler.model.errors import FlowAssemblerError
from flow_assembler.settings import Settings, env_name, load_settings

_log = logging.getLogger("flow_assembler.langflow")
_active: list["SaveListener"] = []


def register(_app: object) -> None:
    """The `langflow.plugins` entry point."""
    if _active or not os.environ.get(env_name("redis_url")):
        return
    from langflow.services.database.models.flow.model import Flow

    try:
        settings = load_settings()
        _active.append(SaveListener(Flow, settings, Outbox(settings).put))
    except FlowAssemblerError as error:
        _log.error("flow-assembler is off, and no save is submitted. %s: %s", error.code, error)
        return
    _active[0].listen(Session)


class SaveListener:
    def __init__(self, model: type, settings: Settings, send: Callable[[Save], None]) -> None:
        self._model, self._settings, self._send = model, settings, send
        # A transaction that is rolled back never commits, and its saves go when it goes.
        self._flushed = WeakKeyDictionary[SessionTransaction, dict[str, Save]]()

    def listen(self, sessions: type[Session]) -> None:
        event.listen(sessions, "after_flush", _never_raising(self._after_flush))
        event.listen(sessions, "after_commit", _never_raising(self._after_commit))

    def _after_flush(self, session: Session, _context: object) -> None:
        for row in (*session.new, *session.dirty):
            if isinstance(row, self._model) and session.is_modified(row) and (save := self._snapshot(row)):
                self._flushed.setdefault(_current(session), {})[save.flow_id] = save

    def _after_commit(self, session: Session) -> None:
        transaction = _current(session)
        saves = self._flushed.pop(transaction, {})
        if transaction.parent:  # Only a savepoint.
            self._flushed.setdefault(transaction.parent, {}).update(saves)
            return
        for save in saves.values():
            self._send(save)

    def _snapshot(self, row: Any) -> Save | None:
        # Langflow's own starter flows have no owner, and a flow that is new may have no canvas yet.
        if row.is_component or row.user_id is None or not row.data:
            return None
        try:
            # Now, since the request may change the row again.
            payload = to_bytes({"name": row.name, "data": row.data}, self._settings)
        except FlowAssemblerError as error:
            _log.error("flow-assembler skips flow %s. %s: %s", row.id, error.code, error)
            return None
        return Save(str(row.id), str(row.user_id), revision_at(row.updated_at) if row.updated_at else None, payload)


def _current(session: Session) -> SessionTransaction:
    transaction = session.get_nested_transaction() or session.get_transaction()
    assert transaction
    return transaction


def _never_raising(listener: Callable[..., None]) -> Callable[..., None]:
    def guarded(*arguments: object) -> None:
        try:
            listener(*arguments)
        except Exception as error:
            # Only its type: the text may quote the flow, secrets and all.
            _log.error("flow-assembler missed a save (%s). `warm` will catch up.", type(error).__name__)

    return guarded
