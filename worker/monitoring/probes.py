"""The worker's HTTP port: `/metrics`, `/livez` and `/readyz`."""

import socket
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from flow_assembler.model.errors import SettingsError
from flow_assembler.settings import env_name
from worker.monitoring.health import Health


class _Server(ThreadingTCPServer):
    """Not http.server's, which knows only IPv4, and looks up the host's name: on a Mac that can take half a minute."""

    daemon_threads = True

    def __init__(self, host: str, port: int, handler: type[BaseHTTPRequestHandler]) -> None:
        if host == "::" and not socket.has_dualstack_ipv6():
            host = "0.0.0.0"
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
        super().__init__((host, port), handler, bind_and_activate=False)
        self.socket.close()
        self.socket = listener


def listen(host: str, port: int, health: Health, registry: CollectorRegistry) -> ThreadingTCPServer:
    """The host `::` stands for every address, of IPv4 and IPv6 alike."""
    probes = {"/livez": health.why_not_live, "/readyz": health.why_not_ready}

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                self._answer(HTTPStatus.OK, generate_latest(registry), CONTENT_TYPE_LATEST)
            elif path in probes:
                fault = probes[path]()
                self._answer(HTTPStatus.SERVICE_UNAVAILABLE if fault else HTTPStatus.OK, f"{fault or 'ok'}\n".encode())
            else:
                self._answer(HTTPStatus.NOT_FOUND, b"Try /metrics, /livez or /readyz.\n")

        def log_message(self, *_: object, **__: object) -> None:
            """Probes come every few seconds."""

        def _answer(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain") -> None:
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", content_type)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

    try:
        return _Server(host.strip("[]"), port, Handler)
    except OSError as error:
        names = f"{env_name('http_host')}, {env_name('http_port')}"
        raise SettingsError(f"Cannot listen on {host}:{port} ({names}): {error.strerror}.") from None
