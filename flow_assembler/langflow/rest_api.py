"""Reads one user's flows from a Langflow server."""

from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

import httpx
from pydantic import BaseModel, TypeAdapter, ValidationError

from flow_assembler.flows import limits
from flow_assembler.model.diagnostics import diagnose
from flow_assembler.model.errors import ArgumentError, FlowError, LangflowError, SettingsError
from flow_assembler.settings import Settings, env_name

_TIMEOUT_SECONDS = 30

T = TypeVar("T")


class Header(BaseModel):
    id: UUID
    name: str | None = None
    is_component: bool | None = None
    updated_at: datetime | None = None
    user_id: UUID | None = None  # The list leaves it out.


class _Saved(Header):
    data: Any = None


class Fetched(NamedTuple):
    header: Header
    data: bytes
    at: datetime  # By the server's clock.


class _User(BaseModel):
    id: UUID


class _Reply(NamedTuple):
    status: int
    body: bytes
    at: datetime


class LangflowServer:
    def __init__(self, url: str, settings: Settings) -> None:
        base, key = _parse(url), (settings.langflow_api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise SettingsError(f"{env_name('langflow_api_key')} holds characters that no key has.")
        self._settings = settings
        self._name = f"Langflow at {base.copy_with(userinfo=b'', query=None, fragment=None)}"
        # Redirects are not followed, since the key would go along.
        self._http = httpx.Client(base_url=base, headers={"x-api-key": key} if key else {}, timeout=_TIMEOUT_SECONDS)

    def close(self) -> None:
        self._http.close()

    def owner(self) -> UUID:
        return self._read(_User, self._get("users/whoami")).id

    def headers(self) -> list[Header]:
        listed = self._read(list[Header], self._get("flows/", header_flows="true", remove_example_flows="true"))
        return [header for header in listed if not header.is_component]

    def fetch(self, flow_id: UUID) -> Fetched | None:
        """None if the flow is deleted or has no canvas. Raises `FlowError` if the fault lies with this flow alone."""
        reply = self._get(f"flows/{flow_id}")
        if reply.status == httpx.codes.NOT_FOUND:
            return None
        try:
            saved = self._read(_Saved, reply)
            return Fetched(saved, reply.body, reply.at) if saved.data else None
        except LangflowError as error:
            raise FlowError(diagnose("unreadable-file", f"The flow cannot be read: {error}")) from None

    def _get(self, path: str, **query: str) -> _Reply:
        try:
            with self._http.stream("GET", f"api/v1/{path}", params=query) as response:
                body = bytearray()
                for chunk in response.iter_bytes():
                    body += chunk
                    limits.enforce("max_flow_bytes", len(body), self._settings)
        except httpx.HTTPError as error:
            raise LangflowError(f"{self._name} does not answer: {str(error) or type(error).__name__}.") from None
        if response.status_code in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise LangflowError(f"{self._name} wants a valid API key. Set {env_name('langflow_api_key')}.")
        return _Reply(response.status_code, bytes(body), _clock(response))

    def _read(self, shape: type[T], reply: _Reply) -> T:
        if reply.status != httpx.codes.OK:
            hint = " Give the address that it redirects to." if httpx.codes.is_redirect(reply.status) else ""
            raise LangflowError(f"{self._name} answered with status {reply.status}.{hint}")
        try:
            return TypeAdapter(shape).validate_json(reply.body)
        except ValidationError:
            raise LangflowError(f"{self._name} does not answer as Langflow's API does. Check the address.") from None


def _parse(url: str) -> httpx.URL:
    with suppress(httpx.InvalidURL, UnicodeError):
        if (parsed := httpx.URL(url)).scheme in ("http", "https") and parsed.host:
            return parsed
    raise ArgumentError("Langflow's address must be a URL that starts with http:// or https://.")


def _clock(response: httpx.Response) -> datetime:
    try:
        return parsedate_to_datetime(response.headers.get("date", ""))
    except ValueError:
        return datetime.now(UTC)
