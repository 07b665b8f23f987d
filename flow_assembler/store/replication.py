"""Waits until a replica has what a socket has just written, so that a failover does not lose it."""

import logging
import re
import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from typing import Any

from redis import exceptions

from flow_assembler.model.errors import RedisUnavailableError
from flow_assembler.settings import Settings
from flow_assembler.store import address, faults, pools
from flow_assembler.store.address import Place
from flow_assembler.store.operations import Command, Deadline, Send

logger = logging.getLogger(__name__)

ASK_FOR_REPLICAS: Command = ("INFO", "replication")

# WAIT covers only this connection's writes, and a request that is sent a second time may have changed nothing.
_WRITE = "#!lua flags=allow-oom\nredis.call('HINCRBY', KEYS[1], 'confirmations', 1)"
_WAIT_SECONDS = 0.25
_TRUSTED_SECONDS = 5
# A replica counts as online while it still loads its first copy. Until it has, its offset is 0.
_FOLLOWING = re.compile(rb"state=online,offset=[1-9]")


class Replication:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._address = settings, address.parse(settings)
        self.is_wanted = settings.redis_wait_for_replica
        self._trusted: tuple[Place | None, Deadline] = None, Deadline(0)
        self._followed: tuple[Place, int] | None = None  # The primary that was last confirmed, and its replicas.
        self._asking = threading.Lock()
        self._answer: tuple[float, Place | None] = 0, None

    def confirm(self, socket: Any, request: Send, info: Any, transfer_seconds: float) -> Generator[Any, Any, None]:
        """`info` answers ASK_FOR_REPLICAS. The write may need as long to reach a replica as it took to get here."""
        if isinstance(info, bytes) and b"state=online" in info:
            self._trusted = None, Deadline(0)
            deadline = Deadline(self._settings.redis_timeout_seconds + transfer_seconds)
            write: list[Command] = [("EVAL", _WRITE, 1, f"{self._settings.prefix}:state")]
            milliseconds = max(round(1000 * min(_WAIT_SECONDS, self._settings.redis_timeout_seconds / 2)), 1)
            while True:
                *written, copies, info = yield socket.round_trip([*write, ("WAIT", 1, milliseconds), ASK_FOR_REPLICAS])
                write = []
                if error := next((each for each in (*written, copies, info) if isinstance(each, Exception)), None):
                    return self._give_up(error)
                if copies or (deadline.has_passed and request.replica == "awaited"):
                    return (yield from self._check_still_followed(socket, info.count(b"state=online")))
                if not _FOLLOWING.search(info):
                    break
                if deadline.has_passed:
                    raise RedisUnavailableError(
                        f"{faults.redis_at(self._settings)} has a replica that does not answer, so a failover could "
                        "lose this job. It may run all the same."
                    )
        if self._address.sentinels and (self._trusted[0] != socket.place or self._trusted[1].has_passed):
            # In a planned failover the replica leaves first, and its old primary takes writes for seconds more.
            yield from self._ask_sentinels(socket, "has no replica")
            self._trusted = socket.place, Deadline(_TRUSTED_SECONDS)
        return None

    def _check_still_followed(self, socket: Any, replicas: int) -> Generator[Any, Any, None]:
        """When one of several replicas is promoted, the others confirm the old primary's writes for a moment more."""
        if self._address.sentinels and self._followed != (socket.place, replicas):
            yield from self._ask_sentinels(socket, "may have lost a replica")
            self._followed = socket.place, replicas

    def _ask_sentinels(self, socket: Any, cause: str) -> Generator[Any, Any, None]:
        if not (yield socket.compute(lambda: self._is_primary(socket.place))):
            raise RedisUnavailableError(
                f"{faults.redis_at(self._settings)} {cause}, and the Sentinels do not confirm that it is "
                "still the primary. A failover may be under way."
            )

    def _give_up(self, error: Exception) -> None:
        """A server or an ACL that refuses WAIT still takes jobs."""
        fault = faults.translate(error, self._settings)
        if isinstance(fault, RedisUnavailableError):
            raise fault
        self.is_wanted = False
        logger.warning("Jobs do not wait for a replica. %s", fault, extra={"action": "redis_unsafe"})

    def _is_primary(self, place: Place) -> bool:
        """Calls that ask at the same time share one answer."""
        asked_at = time.monotonic()
        with self._asking:
            if self._answer[0] < asked_at:
                primary = self._settled_primary()
                self._answer = time.monotonic(), primary
            return self._answer[1] == place

    def _settled_primary(self) -> Place | None:
        """Asks every Sentinel, since at first only the one that leads a failover knows of it."""
        settled: list[tuple[int, Place]] = []
        deposed: set[Place] = set()
        for sentinel in pools.sentinel_clients(self._settings):
            with suppress(exceptions.RedisError, KeyError), closing(sentinel.connection_pool):
                view = sentinel.sentinel_masters()[self._address.service]
                if "failover_in_progress" in view["flags"]:
                    deposed.add((view["ip"], view["port"]))
                else:
                    settled.append((int(view["config-epoch"]), (view["ip"], view["port"])))
        return max(settled)[1] if settled and max(settled)[1] not in deposed else None
