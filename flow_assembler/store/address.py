"""Where Redis is, how to connect to it, and how to name it without its password."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from flow_assembler.model.errors import SettingsError
from flow_assembler.model.platforms import refuse_on_windows
from flow_assembler.settings import Settings, env_name

_LONGEST_SOCKET_PATH = 100


def private_folder(settings: Settings) -> Path:
    refuse_on_windows("The private Redis", f"Set {env_name('redis_url')} to a Redis that a worker serves.")
    return settings.state_dir.expanduser().absolute() / "redis"


def private_socket(settings: Settings) -> Path:
    path = private_folder(settings) / "redis.sock"
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        return path
    return Path(f"/tmp/flow-assembler-{os.getuid()}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}/redis.sock")


def connection_options(
    settings: Settings, parse: Callable[[str], Mapping[str, Any]] = parse_url, retry: Callable[..., Any] = Retry
) -> dict[str, Any]:
    """Arguments for a redis-py connection pool. `parse` and `retry` are its blocking or its async ones."""
    url = settings.redis_url or f"unix://{quote(str(private_socket(settings)))}"
    url = re.sub(r"^redis\+socket:", "unix:", url).replace("virtual_host=", "db=")  # As Celery's users write it.
    try:
        # A password with a bare `/`, `?` or `#` would be taken for the host, and then be shown.
        if "@" in url and "@" not in urlsplit(url).netloc and not url.startswith("unix:///"):
            raise ValueError
        given = dict(parse(url))
    except ValueError:
        raise invalid_url() from None
    timeout = settings.redis_timeout_seconds
    ours = {"socket_timeout": timeout, "socket_connect_timeout": timeout, "protocol": 2, "decode_responses": False}
    return given | ours | {"retry": retry(NoBackoff(), 0), "max_connections": 2**31}


def invalid_url() -> SettingsError:
    forms = "redis://[:password@]host[:port][/db], rediss://... or unix:///path"
    return SettingsError(f"{env_name('redis_url')} must be {forms}, with redis-py's options and %-encoded symbols.")


def describe(settings: Settings) -> str:
    options = connection_options(settings)
    place = options.get("path") or f"{options.get('host', 'localhost')}:{options.get('port', 6379)}"
    return f"{place}/{options['db']}" if options.get("db") else str(place)
