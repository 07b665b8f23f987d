"""A stand-in for an MCP server with one tool, `greet`. It speaks only as much of the protocol as one call takes."""

import json
from http.server import BaseHTTPRequestHandler

from tests.harness.model_server import HOST, ModelServer

_RESULTS = {
    "initialize": {
        "protocolVersion": "2025-03-26",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "stand-in", "version": "1"},
    },
    "tools/list": {"tools": [{"name": "greet", "inputSchema": {"type": "object", "properties": {}}}]},
    "tools/call": {"content": [{"type": "text", "text": "Hello"}]},
}


class McpServer(ModelServer):
    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = _Handler
        self.url = f"http://{HOST}:{self.server_port}/mcp"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.send_response(200 if "id" in request else 202)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        if "id" in request:
            reply = {"jsonrpc": "2.0", "id": request["id"], "result": _RESULTS.get(request["method"], {})}
            self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *_):
        """Silent."""
