"""Where Redis is, as its URL says, and how to name it without its password."""

import hashlib
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from redis.connection import parse_url

from flow_assembler.model.errors import SettingsError, refuse_on_windows
from flow_assembler.settings import Settings, env_name

_LONGEST_SOCKET_PATH = 100
_SENTINEL_PORT = 26379

Node = tuple[str, int]


@dataclass(frozen=True)
class Address:
    scheme: str  # `redis`, `rediss` or `unix`.
    options: dict[str, Any] = field(repr=False)  # For a redis-py connection to Redis itself.
    service: str = ""
    sentinels: tuple[Node, ...] = ()
    sentinel_login: dict[str, str] = field(default_factory=dict, repr=False)


def private_folder(settings: Settings) -> Path:
    refuse_on_windows("The private Redis", f"Set {env_name('redis_url')} to a Redis that a worker serves.")
    return settings.state_dir.expanduser().absolute() / "redis"


def private_socket(settings: Settings) -> Path:
    path = private_folder(settings) / "redis.sock"
    if len(os.fsencode(path)) <= _LONGEST_SOCKET_PATH:
        return path
    return Path(f"/tmp/flow-assembler-{os.getuid()}-{hashlib.sha256(os.fsencode(path)).hexdigest()[:12]}/redis.sock")


def parse(settings: Settings) -> Address:
    url = settings.redis_url or f"unix://{quote(str(private_socket(settings)))}"
    url = re.sub(r"^redis\+socket:", "unix:", url).replace("virtual_host=", "db=")  # As Celery's users write it.
    try:
        if re.match(r"rediss?\+sentinel:", url):
            return _with_sentinels(url)
        parts = urlsplit(url)
        # A password with a bare `/`, `?` or `#` would be taken for the host, and then be shown.
        if "@" in url and "@" not in parts.netloc and not url.startswith("unix:///"):
            raise ValueError
        return Address(parts.scheme, _options(url))
    except ValueError:
        raise invalid_url() from None


def invalid_url() -> SettingsError:
    forms = (
        "redis://[[user]:password@]host[:port][/db], rediss://..., unix:///path or "
        "redis+sentinel://[[user]:password@]host:port[,host:port]/service[/db]"
    )
    return SettingsError(f"{env_name('redis_url')} must be {forms}, with redis-py's options and %-encoded symbols.")


def describe(settings: Settings) -> str:
    address = parse(settings)
    options = address.options
    nodes = address.sentinels or [(options.get("host", "localhost"), options.get("port", 6379))]
    where = options.get("path") or ",".join(f"{host}:{port}" for host, port in nodes)
    return "/".join(str(part) for part in (where, address.service, options.get("db")) if part)


def _options(url: str) -> dict[str, Any]:
    options: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    options.pop("connection_class", None)
    if "ssl_cert_reqs" in options:  # Celery's manual has CERT_REQUIRED where redis-py wants `required`.
        options["ssl_cert_reqs"] = options["ssl_cert_reqs"].lower().removeprefix("ssl.").removeprefix("cert_")
    return options


def _with_sentinels(url: str) -> Address:
    # Not with `urlsplit`, which knows one host only.
    found = re.fullmatch(r"(rediss?)\+sentinel://([^/?#]*@)?([^/?#@]+)/([^/?#@]+)(/\d*)?(\?[^#]*)?", url)
    if not found:
        raise ValueError
    scheme, login, hosts, service, db, query = found.groups("")
    sentinels = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not all(each.hostname for each in sentinels):
        raise ValueError
    options = _options(f"{scheme}://{login}{db}{query}")
    return Address(
        scheme,
        options,
        unquote(service),
        tuple((str(each.hostname), each.port or _SENTINEL_PORT) for each in sentinels),
        {name: value for name in ("username", "password") if (value := options.pop(f"sentinel_{name}", None))},
    )
