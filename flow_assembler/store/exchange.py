"""One try at a request, on one socket.

These generators yield what a socket's methods return. A blocking connection sends that straight back, and an async
one awaits it first, so both run this code.
"""

import time
from collections.abc import Generator
from typing import Any

from redis import exceptions

from flow_assembler.model.errors import RedisRefusedError, RedisUnavailableError
from flow_assembler.settings import Settings
from flow_assembler.store import faults, scripts
from flow_assembler.store.operations import Command, Send, T
from flow_assembler.store.replication import ASK_FOR_REPLICAS, Replication

Steps = Generator[Any, Any, T]

_HEALTH_CHECK_SECONDS = 5


class Exchange:
    """Shared by the sockets of one connection, since what befalls one of them is news of the others."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._replication = Replication(settings)
        self._suspect_before = 0.0  # A socket that was last heard before this may lead to a former primary.
        self._outage: tuple[float, str] | None = None  # When the last try failed, and how.

    def run(self, socket: Any, request: Send, queued_at: float) -> Steps[list[Any]]:
        # Else a thousand calls behind a silent Redis would sit out their timeouts one after the other.
        if (outage := self._outage) and outage[0] > queued_at:
            raise RedisUnavailableError(outage[1])
        try:
            replies = yield from self._on_a_sound_socket(socket, request)
        except faults.REDIS_ERRORS as error:
            fault = faults.translate(error, self._settings)
            if isinstance(fault, RedisUnavailableError):
                self._suspect_before = time.monotonic()
                self._outage = self._suspect_before, str(fault)
            raise fault from None
        self._outage = None
        return replies

    def _on_a_sound_socket(self, socket: Any, request: Send) -> Steps[list[Any]]:
        heard_at, socket.heard_at = socket.heard_at, None
        if heard_at is not None and heard_at > self._suspect_before:
            # A connection that broke while it was idle says nothing of Redis, so this try does not count.
            try:
                is_recent = time.monotonic() - heard_at < _HEALTH_CHECK_SECONDS
                if is_recent or (yield from self._is_alive(socket)):
                    return (yield from self._ask(socket, request))
            except faults.BROKEN:
                pass
            self._suspect_before = time.monotonic()
        yield from self._open(socket)
        return (yield from self._ask(socket, request))

    def _is_alive(self, socket: Any) -> Steps[bool]:
        try:
            return bool((yield socket.ping(self._settings.redis_timeout_seconds / 4)))
        except exceptions.ResponseError:
            return True

    def _open(self, socket: Any) -> Steps[None]:
        yield socket.open()
        (info,) = yield socket.round_trip([("INFO", "cluster")])
        if not (isinstance(info, bytes) and b"cluster_enabled:1" in info):
            return
        slots, role = yield socket.round_trip([("CLUSTER", "SLOTS"), ASK_FOR_REPLICAS])
        primaries = {tuple(node[:2]) for _, _, node, *_ in slots} if isinstance(slots, list) else set()
        if len(primaries) > 1:
            raise RedisRefusedError(
                f"{faults.redis_at(self._settings)} is a cluster of {len(primaries)} shards, and only one shard is "
                "supported. To grow past one primary, run a Redis and workers for each set of tenants."
            )
        if "{" not in self._settings.prefix:
            raise faults.needs_hash_tag(self._settings)
        if primaries and socket.place and isinstance(role, bytes) and b"role:slave" in role:
            host, port = primaries.pop()
            yield socket.open((host.decode() if host else socket.place[0], port))

    def _ask(self, socket: Any, request: Send) -> Steps[list[Any]]:
        # Asking in the same round trip makes this all but free where there are no replicas.
        is_confirmed = request.replica is not None and self._replication.is_wanted
        commands = (*request.commands, ASK_FOR_REPLICAS) if is_confirmed else request.commands
        started_at = time.monotonic()
        replies: list[Any] = yield socket.round_trip(commands)
        if isinstance(_first_error(request.commands, replies), exceptions.NoScriptError):
            replies = yield socket.round_trip([scripts.with_text(command) for command in commands])
        error = _first_error(request.commands, replies)
        if is_confirmed and not error:
            yield from self._replication.confirm(socket, request, replies.pop(), time.monotonic() - started_at)
        socket.heard_at = time.monotonic()
        if error:
            raise error
        return replies


def _first_error(commands: tuple[Command, ...], replies: list[Any]) -> Exception | None:
    own = replies[: len(commands)]
    inner = own[-1] if commands[-1] == ("EXEC",) and isinstance(own[-1], list) else []
    return next((reply for reply in (*own, *inner) if isinstance(reply, Exception)), None)
