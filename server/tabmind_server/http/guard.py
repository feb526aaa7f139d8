"""One host name, no use from other sites, and cross-origin isolation."""

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST = "127.0.0.1"
_HEADERS = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
}


class Guard:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        objection = _objection(Request(scope)) if scope["type"] == "http" else None
        await (objection or self._app)(scope, receive, send_with_headers)


def _objection(request: Request) -> Response | None:
    host = request.headers.get("Host", "")
    name = host.partition(":")[0]
    if name == "localhost":
        # To a browser each name is another origin, with its own chats and its own copy of the weights.
        return RedirectResponse(request.url.replace(hostname=HOST))
    if name != HOST:
        return PlainTextResponse(f"Tabmind answers only at {HOST}.", 421)
    foreign = request.headers.get("Sec-Fetch-Site") in {"cross-site", "same-site"}
    foreign |= request.headers.get("Origin", f"http://{host}") != f"http://{host}"
    if foreign and request.url.path not in {"/", "/index.html"}:
        return PlainTextResponse("Other sites may not use this server.", 403)
    return None
