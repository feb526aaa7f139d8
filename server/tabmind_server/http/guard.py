"""Who may use the server: by its own names, from no other site, and with the key. And cross-origin isolation."""

import ipaddress
import secrets
import socket
from dataclasses import dataclass, field

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tabmind.openai.errors import ApiError
from tabmind_server.api.wire import error_response

HOST = "127.0.0.1"
API = "/v1"
HEALTH = "/health"
_HEADERS = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "SAMEORIGIN",
}


@dataclass(frozen=True)
class Access:
    host: str = HOST
    key: str = field(default="", repr=False)
    https: bool = False

    @property
    def is_shared(self) -> bool:
        return self.host != HOST

    def has_key(self, request: Request) -> bool:
        scheme, _, given = request.headers.get("Authorization", "").partition(" ")
        matches = secrets.compare_digest(given.strip().encode("latin-1"), self.key.encode())
        return bool(self.key) and scheme.lower() == "bearer" and matches

    def is_owner(self, request: Request) -> bool:
        """Not by the client's address: behind a proxy, everyone seems to be on this machine."""
        return not self.is_shared or self.has_key(request)

    def answers_at(self, name: str) -> bool:
        """Another site can point a name of its own here. It can't do so with an address, or past a certificate."""
        if name in {self.host.lower(), "localhost"} or self.https:
            return True
        own = socket.gethostname().lower()
        return self.is_shared and (_is_address(name) or name in {own, f"{own}.local"})


LOOPBACK = Access()


class Guard:
    def __init__(self, app: ASGIApp, access: Access = LOOPBACK) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        objection = self._objection(Request(scope)) if scope["type"] == "http" else None
        await (objection or self._app)(scope, receive, send_with_headers)

    def _objection(self, request: Request) -> Response | None:
        access, path, host = self._access, request.scope["path"], request.headers.get("Host", "").lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        in_api = f"{path}/".startswith(f"{API}/")

        def refusal(status: int, reason: str, code: str) -> Response:
            return (
                error_response(ApiError(reason, status=status, code=code))
                if in_api
                else PlainTextResponse(reason, status)
            )

        if not access.answers_at(name) and not access.has_key(request):
            where = "its address or this machine's name" if access.is_shared else HOST
            return refusal(421, f"Tabmind answers only at {where}.", "wrong_host")
        if name == "localhost" and not (access.is_shared or access.https or in_api or path == HEALTH):
            # To a browser each name is another origin, with its own chats and its own copy of the weights.
            return RedirectResponse(request.url.replace(hostname=HOST))
        own_origin = f"{request.scope['scheme']}://{host}"
        foreign = request.headers.get("Sec-Fetch-Site") in {"cross-site", "same-site"}
        foreign |= request.headers.get("Origin", own_origin) != own_origin
        if foreign and path not in {"/", "/index.html"}:
            return refusal(403, "Other sites may not use this server.", "foreign_origin")
        if in_api and (access.key or access.is_shared) and not access.has_key(request):
            advice = "Send it as “Authorization: Bearer KEY”." if access.key else "Start the server with --api-key."
            return refusal(401, f"This API needs the server's key. {advice}", "invalid_api_key")
        return None


def _is_address(name: str) -> bool:
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return True
