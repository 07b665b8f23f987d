"""Waits until a replica has what was just written, so that a failover does not lose it."""

import logging
import re
from contextlib import suppress

from redis import Redis, exceptions

from flow_assembler.model.errors import RedisUnavailableError
from flow_assembler.settings import Settings
from flow_assembler.store.redis import address, faults, pools, server
from flow_assembler.store.redis.operations import Command, Deadline, Operation, RoundTrip, Send, compute

logger = logging.getLogger(__name__)

# WAIT covers what Redis was sent up to its own connection's last write, so it needs one.
_WRITE = "#!lua flags=allow-oom\nredis.call('HINCRBY', KEYS[1], 'confirmations', 1)"
_FIRST_WAIT_SECONDS = 0.25
_TRUSTED_SECONDS = 5
# A replica counts as online while it still loads its first copy. Until it has, its offset is 0.
_FOLLOWING = re.compile(rb"state=online,offset=[1-9]")


class Replication:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._address = settings, address.parse(settings)
        self.is_wanted = settings.redis_wait_for_replica
        self.question: Command = ("INFO", "replication", *["server"] * bool(self._address.sentinels))
        # The server that the Sentinels last confirmed, with its number of replicas, and for how long that holds.
        self._trusted: tuple[object, Deadline] = None, Deadline(0)

    def confirm(self, request: Send, info: object, transfer_seconds: float) -> Operation[None]:
        """`info` answers the question. The write may need as long to reach a replica as it took to get here."""
        if not isinstance(info, bytes):
            return
        replicas = (yield from self._await_replica(request, info, transfer_seconds)) if b"state=online" in info else 0
        if not self._address.sentinels:
            return
        # In a planned failover a replica leaves first. Its old primary takes writes for seconds more, and any other
        # replicas confirm them.
        run_id = server.facts(info)["run_id"]
        if self._trusted[0] != (run_id, replicas) or self._trusted[1].has_passed:
            if (yield from compute(self._settled_primary)) != run_id:
                raise self._fault("is not confirmed as the primary by the Sentinels. A failover may be under way.")
            self._trusted = (run_id, replicas), Deadline(None if replicas else _TRUSTED_SECONDS)

    def _await_replica(self, request: Send, written_on: bytes, transfer_seconds: float) -> Operation[int]:
        """Returns how many replicas there are, or 0 if none follows any more."""
        timeout, history = self._settings.redis_timeout_seconds, server.facts(written_on)["master_replid"]
        deadline, seconds = Deadline(timeout + transfer_seconds), _FIRST_WAIT_SECONDS
        write = ("EVAL", _WRITE, 1, f"{self._settings.prefix}:state")
        while True:
            wait = ("WAIT", 1, round(1000 * deadline.within(min(seconds, timeout / 2))))
            _, copies, info = replies = yield RoundTrip([write, wait, self.question])
            found = server.facts(info)
            if found.get("role") != "master" or found["master_replid"] != history:
                raise self._fault("has a new primary, which may lack the last write.")
            if error := next((each for each in replies if isinstance(each, Exception)), None):
                self._give_up(error)
                return 0
            if copies or (deadline.has_passed and request.replica == "awaited"):
                return int(info.count(b"state=online"))
            if not _FOLLOWING.search(info):
                return 0
            if deadline.has_passed:
                raise self._fault(
                    "has a replica that does not answer, so a failover could lose this job. It may run all the same."
                )
            seconds *= 2

    def _fault(self, what: str) -> RedisUnavailableError:
        return RedisUnavailableError(f"{faults.redis_at(self._settings)} {what}")

    def _give_up(self, error: Exception) -> None:
        """A server or an ACL that refuses WAIT still takes jobs."""
        fault = faults.translate(error, self._settings)
        if isinstance(fault, RedisUnavailableError):
            raise fault
        self.is_wanted = False
        logger.warning("Jobs do not wait for a replica. %s", fault, extra={"action": "redis_unsafe"})

    def _settled_primary(self) -> str | None:
        """Its run id. Asks every Sentinel, since at first only the one that leads a failover knows of it."""
        settled: list[tuple[int, str]] = []
        deposed: set[str] = set()
        for sentinel in pools.make_sentinels(self._settings).sentinels:
            with suppress(exceptions.RedisError, KeyError), sentinel:
                view = sentinel.sentinel_masters()[self._address.service]
                if "failover_in_progress" in view["flags"]:
                    deposed.add(view["runid"])
                else:
                    settled.append((int(view["config-epoch"]), view["runid"] or self._ask_primary_of(sentinel)))
        return max(settled)[1] if settled and max(settled)[1] not in deposed else None

    def _ask_primary_of(self, sentinel: Redis) -> str:
        """For its run id, which a Sentinel learns only up to ten seconds after it has switched to that server."""
        alone = pools.make_sentinels(self._settings)
        alone.sentinels = [sentinel]
        with Redis.from_pool(pools.make_pool(self._settings, sentinels=alone)) as primary:
            return str(primary.info("server")["run_id"])
