"""A stand-in for OpenAI's chat API, so that flows with a model run with no network.

Its answers depend on the request alone. To `Hello` it says `You said: Hello`. To `call NAME {"a": 1}` it answers with a
call of that tool, if the request offers it, and to the tool's result with `The tool said: ...`. Asked for a
schema, forced to call a tool, or offered only Structured Output's, it fills in each property.
"""

import json
import re
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.installed import starter_flows

# In a container lfx rewrites `localhost` and 127.0.0.1 to the address of the gateway.
HOST = "127.0.0.2"
MODEL = "gpt-4o-mini"
_USAGE = {"prompt_tokens": 7, "completion_tokens": 5, "total_tokens": 12}


class ModelServer(ThreadingHTTPServer):
    """A context manager that serves from a thread. `requests` holds the bodies of the latest chat requests."""

    def __init__(self):
        super().__init__((HOST, 0), _Handler)
        self.url = f"http://{HOST}:{self.server_port}/v1"
        self.requests = deque(maxlen=1000)
        # The variables that send a Langflow, or lfx in any process, to this server.
        self.variables = {
            "OPENAI_BASE_URL": self.url,
            "OPENAI_API_KEY": "sk-for-tests",
            "LANGFLOW_SSRF_ALLOWED_HOSTS": HOST,
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.1,), name="model-server", daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


def starter_with_model(name):
    """A starter flow, ready for `POST /flows/`, whose model is the one served here."""
    saved = json.loads(starter_flows()[name])
    for node in saved["data"]["nodes"]:
        model = node["data"]["node"].get("template", {}).get("model")
        if model and model["type"] == "model":
            model["value"] = [{"name": MODEL, "provider": "OpenAI", "metadata": {}}]
    return {"name": saved["name"], "data": saved["data"]}


def _reply_to(request):
    last = request["messages"][-1]
    content = last["content"]
    text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    if last["role"] == "tool":
        return {"content": f"The tool said: {text}"}
    call = re.fullmatch(r"call (\S+) (\{.*\})", text, re.DOTALL)
    tools = {tool["function"]["name"]: tool["function"].get("parameters") for tool in request.get("tools", [])}
    if call and call[1] in tools:
        return _calling(call[1], call[2])
    is_schema = [list((each or {}).get("properties", ())) for each in tools.values()] == [["objects"]]
    if (choice := request.get("tool_choice")) not in (None, "auto", "none") or is_schema:
        name = choice["function"]["name"] if isinstance(choice, dict) else next(iter(tools))
        return _calling(name, json.dumps(_filled(tools[name], tools[name])))
    if schema := request.get("response_format", {}).get("json_schema", {}).get("schema"):
        return {"content": json.dumps(_filled(schema, schema))}
    return {"content": f"You said: {text}"}


def _calling(name, arguments):
    function = {"name": name, "arguments": arguments}
    return {"content": None, "tool_calls": [{"index": 0, "id": "call_1", "type": "function", "function": function}]}


def _filled(schema, root):
    if "$ref" in schema:
        return _filled(root["$defs"][schema["$ref"].rpartition("/")[2]], root)
    if "anyOf" in schema:
        return _filled(schema["anyOf"][0], root)
    if schema.get("type") == "object":
        return {name: _filled(part, root) for name, part in schema.get("properties", {}).items()}
    if schema.get("type") == "array":
        return [_filled(schema.get("items", {}), root)]
    return {"integer": 3, "number": 2.5, "boolean": False}.get(schema.get("type"), "something")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        if self.path != "/v1/models":
            return self.send_error(404)
        return self._send("application/json", json.dumps({"object": "list", "data": [{"id": MODEL}]}))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path != "/v1/chat/completions":
            return self.send_error(404)
        self.server.requests.append(request)
        reply = _reply_to(request)
        head = {"id": "chatcmpl-1", "created": 0, "model": request["model"]}
        end = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in reply else "stop"}
        if not request.get("stream"):
            choice = end | {"message": {"role": "assistant"} | reply}
            whole = head | {"object": "chat.completion", "choices": [choice], "usage": _USAGE}
            return self._send("application/json", json.dumps(whole))

        words = [{"content": word} for word in re.findall(r"\S+\s*", reply["content"] or "")]
        deltas = [{"role": "assistant", "content": ""}, *(words or [reply])]
        chunks = [{"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
        chunks += [{"choices": [end | {"delta": {}}]}, {"choices": [], "usage": _USAGE}]
        events = [*(json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks), "[DONE]"]
        return self._send("text/event-stream", "".join(f"data: {event}\n\n" for event in events))

    def _send(self, kind, text):
        body = text.encode()
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        """Silent."""
