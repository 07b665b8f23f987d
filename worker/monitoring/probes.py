"""The worker's HTTP port: `/metrics`, `/livez` and `/readyz`."""

from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from flow_assembler.model.errors import SettingsError
from flow_assembler.settings import env_name
from worker.monitoring.health import Health


def listen(host: str, port: int, health: Health, registry: CollectorRegistry) -> ThreadingHTTPServer:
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
        return ThreadingHTTPServer((host, port), Handler)
    except OSError as error:
        raise SettingsError(f"Cannot listen on {host}:{port} ({env_name('http_port')}): {error.strerror}.") from None
