"""Reads one user's flows from a Langflow server."""

import time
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
_BUSY = (httpx.codes.TOO_MANY_REQUESTS, httpx.codes.SERVICE_UNAVAILABLE)
_PAUSES_SECONDS = (0.5, 1, 2, 4, 8, 16, 32)
_LONGEST_PAUSE_SECONDS = 60
# A server that has never answered is more likely a wrong address than a passing fault.
_RETRIES_AT_FIRST_CONTACT = 2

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


class User(BaseModel):
    id: UUID
    is_superuser: bool = False


class Config(BaseModel):
    """The parts of Langflow's policy that workers know nothing of. Older releases do not tell all of them."""

    custom_component_admin_only: bool = False
    blocked_component_types: tuple[str, ...] = ()


class _Reply(NamedTuple):
    status: int
    body: bytes
    at: datetime
    retry_after: int


class LangflowServer:
    def __init__(self, url: str, settings: Settings) -> None:
        base, key = _parse(url), (settings.langflow_api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise SettingsError(f"{env_name('langflow_api_key')} holds characters that no key has.")
        self._settings, self._has_answered = settings, False
        self._name = f"Langflow at {base.copy_with(userinfo=b'', query=None, fragment=None)}"
        # Redirects are not followed, since the key would go along.
        self._http = httpx.Client(base_url=base, headers={"x-api-key": key} if key else {}, timeout=_TIMEOUT_SECONDS)

    def close(self) -> None:
        self._http.close()

    def owner(self) -> User:
        return self._read(User, self._get("users/whoami"))

    def config(self) -> Config:
        return self._read(Config, self._get("config"))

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
            if _is_about_the_key(reply):
                raise
            raise FlowError(diagnose("unreadable-file", f"The flow cannot be read: {error}")) from None

    def _get(self, path: str, **query: str) -> _Reply:
        for retries, pause in enumerate((*_PAUSES_SECONDS, 0)):
            try:
                reply = self._get_once(path, query)
            except httpx.HTTPError as error:
                fault, wanted_pause = f"does not answer: {str(error).rstrip('.') or type(error).__name__}", 0
                if not self._has_answered and retries == _RETRIES_AT_FIRST_CONTACT:
                    break
            else:
                self._has_answered = True
                if reply.status not in _BUSY:
                    return reply
                fault = f"is busy: it answered {retries + 1} tries with status {reply.status}"
                wanted_pause = reply.retry_after
            if pause:
                time.sleep(min(wanted_pause or pause, _LONGEST_PAUSE_SECONDS))
        raise LangflowError(f"{self._name} {fault}.")

    def _get_once(self, path: str, query: dict[str, str]) -> _Reply:
        with self._http.stream("GET", f"api/v1/{path}", params=query) as response:
            body = bytearray()
            for chunk in response.iter_bytes():
                body += chunk
                limits.enforce("max_flow_bytes", len(body), self._settings)
        retry_after = response.headers.get("retry-after", "")
        return _Reply(
            response.status_code, bytes(body), _clock(response), int(retry_after[:9]) if retry_after.isdecimal() else 0
        )

    def _read(self, shape: type[T], reply: _Reply) -> T:
        if reply.status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise LangflowError(f"{self._name} answered with status {reply.status}. {self._why_refused(reply)}")
        if reply.status != httpx.codes.OK:
            hint = " Give the address that it redirects to." if httpx.codes.is_redirect(reply.status) else ""
            raise LangflowError(f"{self._name} answered with status {reply.status}.{hint}")
        try:
            return TypeAdapter(shape).validate_json(reply.body)
        except ValidationError:
            raise LangflowError(f"{self._name} does not answer as Langflow's API does. Check the address.") from None

    def _why_refused(self, reply: _Reply) -> str:
        key = env_name("langflow_api_key")
        if "x-api-key" not in self._http.headers:
            return f"It wants a valid API key. Set {key}."
        if _is_about_the_key(reply):
            return f"It wants a valid API key, and the one in {key} is wrong, expired or an inactive user's."
        return f"The user whose key is in {key} may not read this, or a proxy in front of Langflow forbids it."


def _is_about_the_key(reply: _Reply) -> bool:
    """Langflow answers 403 both to a wrong key and to a right one that may not do this."""
    is_forbidden = reply.status == httpx.codes.FORBIDDEN
    return reply.status == httpx.codes.UNAUTHORIZED or (is_forbidden and b"api key" in reply.body.lower())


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
