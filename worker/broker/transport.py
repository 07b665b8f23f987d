"""kombu's Redis transport, with our connection options and our order of queues.

This reaches into kombu 5.7, which is why the dependency is held to that minor release.
"""

from contextlib import closing, suppress
from functools import cached_property
from typing import Any
from uuid import uuid4

from celery.worker import state
from kombu.transport import redis as kombu_redis

from flow_assembler.model.errors import UnavailableError
from flow_assembler.settings import Settings
from flow_assembler.store import workers
from flow_assembler.store.keys import LANES, LARGE_RUN, PARTS, invitations_key, queue_key, wake_key
from flow_assembler.store.redis import pools
from flow_assembler.store.redis.address import Node
from flow_assembler.store.redis.connections import Connection
from worker.broker.queue_order import QueueOrder
from worker.monitoring.health import Health

_WAKE_TTL_SECONDS = 5


class _Cycle:
    """What kombu asks for the keys of each BRPOP."""

    def __init__(self, prefix: str, environment: str, health: Health) -> None:
        self._health = health
        self._keys = {lane: queue_key(prefix, lane) for lane in LANES} | {PARTS: invitations_key(prefix, environment)}
        self._order = QueueOrder()
        self._served: list[str] = []
        self._polled: list[str] = []
        self.wake_key = wake_key(prefix, uuid4().hex)
        self.is_woken = False

    @property
    def has_widened(self) -> bool:
        """A job has ended since the poll began, which therefore leaves out too much."""
        return not set(self._polled).issuperset(self._next())

    def update(self, keys: list[str]) -> None:
        self._served = [_name(key) for key in keys]
        if "large" in self._served:
            self._served.append(PARTS)

    def consume(self, _count: int) -> list[str]:
        self._polled, self.is_woken = self._next(), False
        return [*(self._keys[name] for name in self._polled), self.wake_key] if self._polled else []

    def rotate(self, key: str) -> None:
        if key != self.wake_key:
            self._order.note_delivery(self._polled, _name(key))

    def _next(self) -> list[str]:
        running = [_name(request.delivery_info["routing_key"] or "") for request in state.reserved_requests]
        return self._order.to_poll(self._served, running, self._health.slots)


class Channel(kombu_redis.Channel):
    from_transport_options = (*kombu_redis.Channel.from_transport_options, "settings", "environment", "health")
    settings: Settings
    environment: str
    health: Health

    # Job records and leases do this work, in seconds where kombu takes an hour.
    ack_emulation = False
    priority_steps = (0,)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.failovers = self.health.failovers
        self._queue_cycle = _Cycle(self.settings.prefix, self.environment, self.health)

    def widen_poll(self) -> None:
        """Ends the outstanding BRPOP early. Waiting for its timeout would cost a second after each warm-up job."""
        cycle = self._queue_cycle
        if self._in_poll and not cycle.is_woken and cycle.has_widened:
            cycle.is_woken = True
            with suppress(self.ResponseError), self.conn_or_acquire() as client:
                client.pipeline().lpush(cycle.wake_key, "0").expire(cycle.wake_key, _WAKE_TTL_SECONDS).execute()

    def _brpop_read(self, **options: Any) -> Any:
        try:
            return super()._brpop_read(**options)
        finally:
            self.health.note_progress()

    def _get_pool(self, asynchronous: bool = False) -> Any:
        def subclass(connection_class: type) -> Any:
            """kombu's, through which its poller hears of a lost connection."""
            self.connection_class = connection_class
            return self._connparams(asynchronous)["connection_class"]

        return pools.make_pool(self.settings, node=self._primary, subclass=subclass)

    @cached_property
    def _primary(self) -> Node | None:
        """Raises until Redis takes writes, so that Celery goes on connecting, and does not start over and over."""
        with closing(Connection(self.settings, patience=0)) as connection:
            connection.run(workers.check_writable(self.settings))
            return connection.primary


class _Poller(kombu_redis.MultiChannelPoller):
    def _register_BRPOP(self, channel: Channel) -> None:
        if channel.failovers != channel.health.failovers:  # A former primary would go on answering, with no jobs.
            raise ConnectionError("Redis has a new primary.")
        super()._register_BRPOP(channel)
        channel.widen_poll()


class Transport(kombu_redis.Transport):
    Channel = Channel
    connection_errors = (*kombu_redis.Transport.connection_errors, UnavailableError)

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.cycle = _Poller()

    def _deliver(self, message: Any, queue: str) -> None:
        if _name(queue) in (LARGE_RUN, PARTS):  # Celery knows only the queues.
            queue = queue_key(self.client.transport_options["settings"].prefix, "large")
        if queue in self._callbacks:  # Else it is a wake-up, which has done its work by arriving.
            super()._deliver(message, queue)


def _name(key: str) -> str:
    return key.rpartition(":")[2]
