"""lfx's HTTP clients share a TLS context, and trust exactly what they would have trusted."""

import shutil
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from lfx.utils import ssrf_httpx
from lfx.utils.ssrf_transport import SSRFProtectedSyncTransport

from flow_assembler.runtime.in_langflow import trust_store
from tests.harness.model_server import HOST

NAME = "model.test"


class Answering(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(204)
        self.end_headers()


def certificate(folder, name):
    request = f"openssl req -x509 -newkey ed25519 -nodes -keyout {name}.key -out {name}.pem -subj /CN={name}"
    subprocess.run(
        [*request.split(), "-addext", f"subjectAltName=DNS:{NAME},IP:{HOST}"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    return folder / f"{name}.pem"


@pytest.fixture
def port(tmp_path, monkeypatch):
    """Of a server whose certificate is the only one in `trusted.pem`."""
    trust_store.share()
    own = certificate(tmp_path, "server")
    monkeypatch.setenv("SSL_CERT_FILE", str(shutil.copy(own, tmp_path / "trusted.pem")))
    monkeypatch.setenv("no_proxy", "*")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own, own.with_suffix(".key"))
    with HTTPServer((HOST, 0), Answering) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_port
        server.shutdown()


def get(host, port):
    """Through the client that lfx makes, pinned to the server if the host is a name."""
    with ssrf_httpx._sync_client_for_url(f"https://{host}", [] if host == HOST else [HOST]) as client:
        return client.get(f"https://{host}:{port}").status_code


def context_of(transport):
    return transport._pool._ssl_context


@pytest.mark.parametrize("host", [HOST, NAME])
def test_a_change_of_the_authorities_holds_from_the_next_client_on(host, port, tmp_path):
    assert get(host, port) == 204
    certificate(tmp_path, "other").replace(tmp_path / "trusted.pem")
    with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
        get(host, port)


def test_the_hosts_name_is_still_checked(port):
    with pytest.raises(httpx.ConnectError, match="Hostname mismatch"):
        get("other.test", port)


def test_no_connection_writes_to_the_shared_context(port, monkeypatch):
    assert get(HOST, port) == 204
    writes = []
    monkeypatch.setattr(ssl.SSLContext, "_set_alpn_protocols", lambda *arguments: writes.append(arguments))
    assert ([get(host, port) for host in (HOST, NAME)], writes) == ([204, 204], [])


def test_only_lfxs_clients_with_default_options_share(port):
    shared, pins = trust_store.shared_context(), {NAME: [HOST]}
    clients = ssrf_httpx._openai_clients_from_kwargs({"follow_redirects": False}, {})
    assert [context_of(client._transport) for client in clients.values()] == [shared, shared]
    assert context_of(SSRFProtectedSyncTransport(pinned_ips=pins)) is shared

    others = [SSRFProtectedSyncTransport(pinned_ips=pins, **own) for own in ({"http2": True}, {"verify": False})]
    others += [SSRFProtectedSyncTransport(pins, False), httpx.Client()._transport]
    assert shared not in map(context_of, others)
