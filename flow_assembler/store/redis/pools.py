"""The one place that turns the settings into redis-py's pools: for clients, workers and Celery's transport.

`library` is redis-py's blocking or async half. Nothing here connects.
"""

import socket
from collections.abc import Callable
from typing import Any

import redis

from flow_assembler.settings import Settings
from flow_assembler.store.redis import address
from flow_assembler.store.redis.address import Address, Node

# Probes keep a NAT from forgetting an idle connection. macOS calls the first option TCP_KEEPALIVE.
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPALIVE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
_DIRECT = {"redis": "Connection", "rediss": "SSLConnection", "unix": "UnixDomainSocketConnection"}
_THROUGH_SENTINELS = {"redis": "SentinelManagedConnection", "rediss": "SentinelManagedSSLConnection"}


def make_pool(
    settings: Settings,
    library: Any = redis,
    *,
    sentinels: Any = None,
    node: Node | None = None,
    subclass: Callable[[type], type] = lambda connection_class: connection_class,
    **own: object,
) -> Any:
    """`node` stands in for the URL's host, unless Sentinels name the primary."""
    where = address.parse(settings)
    options = where.options | _options(where, settings.redis_timeout_seconds) | own
    options["max_connections"] = 2**31  # Its user bounds them: redis-py has no pool for Sentinels that waits.
    names = _THROUGH_SENTINELS if where.sentinels else _DIRECT
    options["connection_class"] = subclass(getattr(library, names[where.scheme]))
    try:
        if where.sentinels:
            manager = sentinels or make_sentinels(settings, library)
            pool = library.SentinelConnectionPool(where.service, manager, **options)
        else:
            pool = library.ConnectionPool(**options | ({"host": node[0], "port": node[1]} if node else {}))
        # redis-py would find an unknown option in the URL only when it first connects.
        pool.connection_class(**pool.connection_kwargs)
    except (TypeError, ValueError, redis.RedisError):
        raise address.invalid_url() from None
    return pool


def make_sentinels(settings: Settings, library: Any = redis) -> Any:
    where = address.parse(settings)
    options = {name: value for name, value in where.options.items() if name.startswith("ssl_")}
    # A silent Sentinel must leave time to ask the next.
    options |= where.sentinel_login | _options(where, settings.redis_timeout_seconds / 4)
    try:
        return library.Sentinel(where.sentinels, sentinel_kwargs=options | {"ssl": where.scheme == "rediss"})
    except TypeError:
        raise address.invalid_url() from None


def _options(where: Address, timeout: float) -> dict[str, Any]:
    options = {
        "socket_timeout": timeout,
        "socket_connect_timeout": timeout,
        "protocol": 2,
        "decode_responses": False,
        "retry": None,
        "driver_info": None,  # CLIENT SETINFO would cost two round trips, and an ACL's permission.
    }
    if where.scheme == "unix":
        return options
    known = {getattr(socket, name): value for name, value in _KEEPALIVE.items() if hasattr(socket, name)}
    is_on = where.options.get("socket_keepalive", True)
    return options | {"socket_keepalive": is_on, "socket_keepalive_options": known}
