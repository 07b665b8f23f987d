"""What the blocking and the async connection share: which pool serves a request, and the loop that tries again."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from redis import exceptions

from flow_assembler.model.errors import RedisRefusedError, RedisUnavailableError
from flow_assembler.settings import MIB, Settings
from flow_assembler.store import migration
from flow_assembler.store.redis import faults, pools, scripts, server
from flow_assembler.store.redis.address import Node
from flow_assembler.store.redis.operations import Deadline, Operation, Pause, RoundTrip, Send
from flow_assembler.store.redis.replication import Replication

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.4
_HEALTH_CHECK_SECONDS = 5
_SLOWEST_BYTES_A_SECOND = MIB
_SHORTEST_POLL_SECONDS = 0.01
_POLL_SECONDS_FOR_A_WAITER = 0.001


class Link:
    def __init__(self, settings: Settings, library: Any, semaphore: Callable[[int], Any]) -> None:
        self._settings, self._library, self._replication = settings, library, Replication(settings)
        self._sentinels = pools.make_sentinels(settings, library)
        # Calls that block in Redis have half of the connections, so that they never hold up a quick one.
        self._most_blocking = settings.redis_max_connections // 2
        self._blocking = semaphore(self._most_blocking)
        self._quick = semaphore(settings.redis_max_connections - self._most_blocking)
        self._waiters: list[None] = []  # One item for each, since a list needs no lock.
        self._node: Node | None = None
        self._pool = self._new_pool()
        self._checked_pool = None
        self._retired: list[Any] = []
        self._outage: tuple[float, str] | None = None  # When the last try failed, and how.
        self.primary: Node | None = None

    def answer(self, request: Send, patience: float | None) -> Operation[list[Any]]:
        if request.instead is None:
            return (yield from self._until_answered(request, patience))
        self._waiters.append(None)
        try:
            if len(self._waiters) > self._most_blocking:  # The more there are, the less often each one looks.
                seconds = max(_SHORTEST_POLL_SECONDS, _POLL_SECONDS_FOR_A_WAITER * len(self._waiters))
                yield Pause(request.until.within(seconds))
                request = replace(request, commands=(request.instead,), instead=None)
            return (yield from self._until_answered(request, patience))
        finally:
            self._waiters.pop()

    def semaphore_for(self, trip: RoundTrip) -> Any:
        return self._blocking if trip.blocks else self._quick

    def pool_for(self, trip: RoundTrip) -> Any:
        # Else a thousand calls behind a silent Redis would sit out their timeouts one after the other.
        if (outage := self._outage) and outage[0] > trip.made_at:
            raise RedisUnavailableError(outage[1])
        if trip.bytes <= _SLOWEST_BYTES_A_SECOND:
            return self._pool
        # redis-py's timeout is for a whole value, however slow the network is.
        seconds = self._settings.redis_timeout_seconds + trip.bytes / _SLOWEST_BYTES_A_SECOND
        return self._new_pool(socket_timeout=seconds)

    def unused_pools(self, last_used: Any) -> list[Any]:
        """Those from which no call will take a connection any more."""
        unused, self._retired = self._retired, []
        return unused if last_used is self._pool else [*unused, last_used]

    def start_over(self, node: Node | None = None) -> None:
        """New connections look the name up again, or ask the Sentinels. Those that are open may lead elsewhere."""
        self._node = node
        retired, self._pool = self._pool, self._new_pool()
        self._retired.append(retired)

    def close(self) -> list[Any]:
        """Returns the pools to disconnect."""
        self.start_over()
        return self.unused_pools(self._pool) + [each.connection_pool for each in self._sentinels.sentinels]

    def _new_pool(self, **options: Any) -> Any:
        where = {"sentinels": self._sentinels, "node": self._node}
        return pools.make_pool(
            self._settings, self._library, health_check_interval=_HEALTH_CHECK_SECONDS, **where, **options
        )

    def _until_answered(self, request: Send, patience: float | None) -> Operation[list[Any]]:
        """The loop that tries again. redis-py's own counts tries, where callers are promised seconds."""
        deadline = Deadline(self._settings.redis_timeout_seconds if patience is None else patience)
        pause = _FIRST_PAUSE_SECONDS
        # A connection that broke while it was idle says nothing of Redis, so that try does not count.
        is_try_free = self._checked_pool is self._pool
        while True:
            try:
                return (yield from self._try(request))
            except RedisUnavailableError:
                if deadline.has_passed and request.until.has_passed and not is_try_free:
                    raise
            except RedisRefusedError as error:
                if getattr(error, "reply_code", None) != migration.NEEDED:
                    raise
                try:
                    yield from migration.advance(self._settings)
                except RedisUnavailableError:
                    if deadline.has_passed and request.until.has_passed:
                        raise
            yield Pause(0 if is_try_free else pause)
            pause, is_try_free = min(2 * pause, _LONGEST_PAUSE_SECONDS), False

    def _try(self, request: Send) -> Operation[list[Any]]:
        began = time.monotonic()
        try:
            if self._checked_pool is not self._pool:
                if primary := (yield from server.check(self._settings)):
                    self.start_over(primary)
                self._checked_pool = self._pool
            replies = yield from self._exchange(request)
        except faults.REDIS_ERRORS as error:
            fault = faults.translate(error, self._settings)
            if isinstance(fault, RedisUnavailableError) and not (self._outage and self._outage[0] > began):
                self._outage = time.monotonic(), str(fault)
                self.start_over()
            raise fault from None
        self.primary = getattr(self._pool, "master_address", self._node) or self.primary
        return replies

    def _exchange(self, request: Send) -> Operation[list[Any]]:
        sent = sum(len(part) for command in request.commands for part in command if isinstance(part, bytes))
        size, blocks = sent + request.reply_bytes, request.instead is not None
        if size > _SLOWEST_BYTES_A_SECOND:  # So that a silent Redis is noticed before the long timeout begins.
            yield RoundTrip([("PING",)])
        # Asking in the same round trip makes this all but free where there are no replicas.
        is_confirmed = request.replica is not None and self._replication.is_wanted
        commands, began = [*request.commands, *[self._replication.question] * is_confirmed], time.monotonic()
        replies: list[Any] = yield RoundTrip(commands, size, blocks)
        if isinstance(_first_error(request, replies), exceptions.NoScriptError):
            replies = yield RoundTrip(list(map(scripts.with_text, commands)), size, blocks)
        if error := _first_error(request, replies):
            raise error
        if is_confirmed:
            yield from self._replication.confirm(request, replies.pop(), time.monotonic() - began)
        return replies


def _first_error(request: Send, replies: list[Any]) -> Exception | None:
    own = replies[: len(request.commands)]
    inner = own[-1] if request.commands[-1] == ("EXEC",) and isinstance(own[-1], list) else []
    return next((reply for reply in (*own, *inner) if isinstance(reply, Exception)), None)
