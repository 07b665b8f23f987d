"""The one place that turns the settings into redis-py's connections: for clients, workers and Celery's transport."""

import socket
from collections.abc import Callable
from typing import Any, NamedTuple

import redis
import redis.asyncio
import redis.asyncio.retry
import redis.asyncio.sentinel
import redis.retry
import redis.sentinel
from redis.backoff import NoBackoff

from flow_assembler.settings import Settings
from flow_assembler.store import address
from flow_assembler.store.address import Address, Place

# Probes keep a NAT from forgetting an idle connection. macOS calls the first option TCP_KEEPALIVE.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
_CONNECTIONS_TO_A_SENTINEL = 2


class Library(NamedTuple):
    """redis-py's blocking or async half."""

    top: Any
    sentinel: Any
    retry: Any


BLOCKING = Library(redis, redis.sentinel, redis.retry)
ASYNC = Library(redis.asyncio, redis.asyncio.sentinel, redis.asyncio.retry)


def make_pool(
    settings: Settings,
    library: Library = BLOCKING,
    *,
    place: Place | None = None,
    subclass: Callable[[type], type] = lambda connection_class: connection_class,
) -> Any:
    """Connects to nothing yet. `place` stands in for the URL's host, unless Sentinels name the primary."""
    where = address.parse(settings)
    options = where.options | _own_options(where, library, settings.redis_timeout_seconds)
    options["max_connections"] = 2**31  # Whoever takes connections from it bounds them.
    try:
        if where.sentinels:
            name = "SentinelManagedSSLConnection" if where.scheme == "rediss" else "SentinelManagedConnection"
            options["connection_class"] = subclass(getattr(library.sentinel, name))
            manager = library.sentinel.Sentinel([])
            manager.sentinels = sentinel_clients(settings, library)
            pool = library.sentinel.SentinelConnectionPool(where.service, manager, **options)
        else:
            options |= {"host": place[0], "port": place[1]} if place else {}
            pool = library.top.ConnectionPool(connection_class=subclass(_connection_class(where, library)), **options)
        # redis-py would find an unknown option in the URL only when it first connects.
        pool.connection_class(**pool.connection_kwargs)
    except (TypeError, ValueError, redis.RedisError):
        raise address.invalid_url() from None
    return pool


def sentinel_clients(settings: Settings, library: Library = BLOCKING) -> list[Any]:
    where = address.parse(settings)
    timeout = settings.redis_timeout_seconds / 4  # A silent Sentinel must leave time to ask the next.
    options = {name: value for name, value in where.options.items() if name.startswith("ssl_")}
    options |= where.sentinel_login | _own_options(where, library, timeout)
    options |= {"connection_class": _connection_class(where, library), "max_connections": _CONNECTIONS_TO_A_SENTINEL}
    pools = (
        library.top.BlockingConnectionPool(host=host, port=port, timeout=timeout, **options)
        for host, port in where.sentinels
    )
    return [library.top.Redis(connection_pool=pool) for pool in pools]


def sentinels_of(pool: Any) -> list[Any]:
    return list(pool.sentinel_manager.sentinels) if hasattr(pool, "sentinel_manager") else []


def _connection_class(where: Address, library: Library) -> type:
    name = {"redis": "Connection", "rediss": "SSLConnection", "unix": "UnixDomainSocketConnection"}[where.scheme]
    connection_class: type = getattr(library.top, name)
    return connection_class


def _own_options(where: Address, library: Library, timeout: float) -> dict[str, Any]:
    options = {
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        "protocol": 2,
        "decode_responses": False,
        "retry": library.retry.Retry(NoBackoff(), 0),
        "driver_info": None,  # CLIENT SETINFO would cost two round trips, and an ACL's permission.
    }
    if where.scheme != "unix":
        options["socket_keepalive"] = where.options.get("socket_keepalive", True)
        known = {getattr(socket, name): value for name, value in _KEEPALIVE.items() if hasattr(socket, name)}
        options["socket_keepalive_options"] = known
    return options
