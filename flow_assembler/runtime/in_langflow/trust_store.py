"""Has the HTTP clients that lfx makes for a flow's own URLs share one TLS context.

lfx makes new clients in each run, and each reads all the certificate authorities again. That takes longer than the rest
of a simple run. Only clients with default TLS options share, and no other client in the process is touched.
"""

import os
import ssl
from collections.abc import Callable
from functools import cache, lru_cache, wraps
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import certifi
import httpx
from lfx.utils import ssrf_httpx, ssrf_transport

# No option that bears on TLS is among these. HTTP/2 does, since the context holds the protocols.
_UNRELATED_OPTIONS = frozenset({"pinned_ips", "fail_closed", "follow_redirects", "transport"})


@cache
def share() -> None:
    for transport in (ssrf_transport.SSRFProtectedTransport, ssrf_transport.SSRFProtectedSyncTransport):
        transport.__init__ = _sharing(transport.__init__, positional=1)
    clients = {name: _sharing(getattr(httpx, name), positional=0) for name in ("Client", "AsyncClient")}
    ssrf_httpx.httpx = SimpleNamespace(**vars(httpx) | clients)


def shared_context() -> ssl.SSLContext | None:
    """What httpx would make now. None for a folder of authorities, which OpenSSL reads only as it needs them."""
    named = os.environ.get("SSL_CERT_FILE")
    if not named and os.environ.get("SSL_CERT_DIR"):
        return None
    path = Path(named or certifi.where())
    try:
        status = path.stat()
    except OSError:  # httpx reports it.
        return None
    return _context(path, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=1)
def _context(*_version_of_the_file: object) -> ssl.SSLContext:
    context = httpx.create_ssl_context()
    # httpcore sets these same protocols before each connection, and that write can corrupt another thread's handshake.
    context.set_alpn_protocols(["http/1.1"])
    vars(context)["set_alpn_protocols"] = lambda _protocols: None
    return context


def _sharing(make: Callable[..., Any], *, positional: int) -> Callable[..., Any]:
    @wraps(make, updated=())
    def shared(*arguments: Any, **options: Any) -> Any:
        if len(arguments) == positional and options.keys() <= _UNRELATED_OPTIONS:
            options["verify"] = shared_context() or True
        return make(*arguments, **options)

    return shared
