"""Saves a fix, or undoes one, through Langflow's own routes. So its policy, its locks and its audit all apply."""

from contextlib import suppress
from datetime import timedelta
from typing import Any

import httpx
from fastapi import Request
from langflow.services.auth.utils import create_token

from flow_assembler.langflow import access, database
from flow_assembler.langflow.database import Header
from flow_assembler.langflow.fixing import versions
from flow_assembler.langflow.fixing.previews import CHANGED
from flow_assembler.langflow.log import log
from flow_assembler.model.base import to_json
from flow_assembler.model.diagnostics import shorten
from flow_assembler.model.errors import FixRefusedError

_NO_ROOM = (
    "The flow has as many versions as Langflow keeps, and one more would push out the oldest. "
    "Delete one in the editor, under Version History."
)
_CREDENTIALS = ("authorization", "cookie", "x-api-key")
_PASSED_ON = ("host", "user-agent", "x-forwarded-for", "x-forwarded-prefix")


class Saver:
    """Langflow lets only a flow's owner at its versions, so those are handled in the owner's name."""

    def __init__(self, request: Request, user: Any, header: Header) -> None:
        """The caller has made sure that this user may write the flow."""
        self._request, self._user, self._header = request, user, header
        self._as_caller = {name: request.headers[name] for name in _CREDENTIALS if name in request.headers}
        self._as_owner = self._as_caller
        if header.owner != str(user.id):
            token = create_token({"sub": header.owner, "type": "access"}, timedelta(minutes=5))
            self._as_owner = {"authorization": f"Bearer {token}"}
        # With its authorization off, Langflow has no way for a superuser to write another's flow.
        self._as_writer = self._as_owner if access.sees_all(user) else self._as_caller

    async def fix(self, canvas: bytes, fixed_hash: str) -> None:
        unless_changed = await self._unless_changed(needs_room=True)
        about = to_json({"description": versions.description(self._user.username, fixed_hash)})
        version = await self._call("POST", "/versions/", self._as_owner, about)
        try:
            await self._unless_changed(needs_room=False)
            await self._call("PATCH", "", self._as_writer | unless_changed, b'{"data":%b}' % canvas)
        except FixRefusedError:
            await self._forget(version.json()["id"])
            raise
        log.info("flow-assembler fixed the flow %s, as the user %s asked.", self._header.flow_id, self._user.id)

    async def undo(self, version: versions.BeforeFix, *, has_later_edits: bool) -> None:
        """Later edits become a version of their own."""
        unless_changed = await self._unless_changed(needs_room=has_later_edits)
        path = f"/versions/{version.id}/activate?save_draft={has_later_edits}"
        await self._call("POST", path, self._as_owner | unless_changed)
        await self._forget(version.id)
        log.info(
            "flow-assembler undid its fix of the flow %s, as the user %s asked.", self._header.flow_id, self._user.id
        )

    async def _unless_changed(self, *, needs_room: bool) -> dict[str, str]:
        flow_id = self._header.flow_id
        if needs_room and not await versions.has_room(flow_id):
            raise FixRefusedError(_NO_ROOM)
        precondition = await versions.precondition(flow_id)
        if await database.read_header(flow_id) != self._header:
            raise FixRefusedError(CHANGED)
        return precondition

    async def _forget(self, version_id: str) -> None:
        """It equals the flow."""
        with suppress(FixRefusedError):
            await self._call("DELETE", f"/versions/{version_id}", self._as_owner)

    async def _call(self, method: str, path: str, headers: dict[str, str], body: bytes = b"") -> httpx.Response:
        request = self._request
        own = {name: request.headers[name] for name in _PASSED_ON if name in request.headers}
        transport = httpx.ASGITransport(request.app, raise_app_exceptions=False, client=request.client or ("", 0))
        url, own = f"http://langflow/api/v1/flows/{self._header.flow_id}{path}", own | headers
        response = await transport.handle_async_request(
            httpx.Request(method, url, headers=own | {"content-type": "application/json"}, content=body)
        )
        await response.aread()
        if not response.is_success:
            raise FixRefusedError(_refusal(response))
        return response


def _refusal(response: httpx.Response) -> str:
    if response.status_code in (httpx.codes.CONFLICT, httpx.codes.PRECONDITION_FAILED):
        return CHANGED
    detail = None
    if response.is_client_error:  # A server's error, or a list of what is invalid, may quote the flow.
        with suppress(ValueError, AttributeError):
            detail = response.json().get("detail")
    said = f": {shorten(detail, 300).rstrip('.')}" if isinstance(detail, str) else ""
    return f"Langflow refused to save the flow, with the status {response.status_code}{said}. It is as it was."
