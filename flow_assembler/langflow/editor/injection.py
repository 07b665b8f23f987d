"""Adds our script to the editor's page as it leaves Langflow. Each release serves that page in another way."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flow_assembler.langflow.page.views import PREFIX

# Relative to the page's <base>, as the editor's own scripts are. `async` keeps it from holding them up.
_TAG = f'<script async src=".{PREFIX}/editor.js"></script></head>'.encode()
_SIGNS_OF_THE_EDITOR = (b'id="root"', b"<base href=", b"</head>")
# With these the page would come compressed, or not at all.
_LEFT_OUT = (b"accept-encoding", b"if-none-match", b"if-modified-since", b"range")
_LARGEST_PAGE = 100_000


class ScriptInjector:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or "/api/" in scope["path"] or not _asks_for_a_page(scope):
            return await self.app(scope, receive, send)
        held: list[Message] = []

        async def send_with_script(message: Message) -> None:
            if held or (message["type"] == "http.response.start" and _is_small_page(message)):
                held.append(message)
                if message["type"] == "http.response.body" and not message.get("more_body"):
                    for each in _with_script(*held):
                        await send(each)
            else:
                await send(message)

        headers = [each for each in scope["headers"] if each[0] not in _LEFT_OUT]
        return await self.app({**scope, "headers": headers, "extensions": {}}, receive, send_with_script)


def _asks_for_a_page(scope: Scope) -> bool:
    return "text/html" in Headers(scope=scope).get("accept", "")


def _is_small_page(start: Message) -> bool:
    headers = Headers(raw=start.get("headers", []))
    is_small = int(headers.get("content-length", _LARGEST_PAGE)) < _LARGEST_PAGE
    return is_small and headers.get("content-type", "").startswith("text/html")


def _with_script(start: Message, *parts: Message) -> list[Message]:
    page = b"".join(part.get("body", b"") for part in parts)
    if all(sign in page for sign in _SIGNS_OF_THE_EDITOR):
        page, headers = page.replace(b"</head>", _TAG, 1), MutableHeaders(scope=start)
        headers["content-length"] = str(len(page))
        for name in ("etag", "last-modified"):  # Or a browser would keep the script once it is switched off.
            del headers[name]
    return [start, {"type": "http.response.body", "body": page}]
