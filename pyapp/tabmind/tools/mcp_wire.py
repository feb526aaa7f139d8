"""MCP's Streamable HTTP transport: a request out, and its result back."""

import asyncio
import base64
import itertools
import json
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tabmind.errors import TabmindError
from tabmind.protocol.arguments import read_json
from tabmind.tools.function import to_text

_WITH_HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")
_STATELESS = "2026-07-28"
_CLIENT = {"name": "Tabmind", "version": "1"}
# What a stateless request carries in place of the handshake.
_ENVELOPE = {
    "io.modelcontextprotocol/protocolVersion": _STATELESS,
    "io.modelcontextprotocol/clientInfo": _CLIENT,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_SHORTEST_RETRY_MS = 100


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]  # by lower-case name
    text: str


# URL, headers, body; an empty body makes it a GET. It raises TabmindError when nothing answers.
Post = Callable[[str, Mapping[str, str], str], Awaitable[Answer]]


class _Declined(TabmindError):
    """The server speaks JSON-RPC, and said no."""


class Connection:
    def __init__(self, url: str, token: str, post: Post) -> None:
        self._url, self._token, self._post = url, token, post
        self._ids = itertools.count(1)
        self._session: dict[str, str] = {}
        self._stateless = False
        self._notices: set[asyncio.Future[None]] = set()

    async def open(self) -> None:
        self._session, self._stateless = {}, False
        hello = {"protocolVersion": _WITH_HANDSHAKE[0], "capabilities": {}, "clientInfo": _CLIENT}
        try:
            version = (await self.request("initialize", hello)).get("protocolVersion")
        except _Declined:
            self._session, self._stateless = {"MCP-Protocol-Version": _STATELESS}, True
            with suppress(TabmindError):
                if _STATELESS in (await self.request("server/discover", {})).get("supportedVersions", ()):
                    return
            raise
        if version not in _WITH_HANDSHAKE:
            raise TabmindError(f"It speaks MCP {version}, and Tabmind speaks {_WITH_HANDSHAKE[-1]} to {_STATELESS}.")
        self._session["MCP-Protocol-Version"] = version
        await self._notify("notifications/initialized", {})

    async def request(
        self, method: str, parameters: Mapping[str, Any], routing: Mapping[str, str] | None = None
    ) -> dict[str, Any]:
        """`routing` holds the headers in which a stateless server wants parts of the request repeated."""
        number, headers = next(self._ids), {}
        if self._stateless:
            parameters = {**parameters, "_meta": _ENVELOPE}
            headers = {name: _header_value(value) for name, value in {"Mcp-Method": method, **(routing or {})}.items()}
        message = {"id": number, "method": method, "params": parameters}
        try:
            answer = await self._send(message, headers)
            if answer.status == 404 and "Mcp-Session-Id" in self._session:  # the session has ended
                await self.open()
                answer = await self._send(message, headers)
            if session := answer.headers.get("mcp-session-id"):
                self._session["Mcp-Session-Id"] = session
            return await self._result(number, answer)
        except asyncio.CancelledError:
            if method == "tools/call" and not self._stateless:  # in a session, hanging up doesn't stop the work
                notice = asyncio.ensure_future(self._notify("notifications/cancelled", {"requestId": number}))
                self._notices.add(notice)
                notice.add_done_callback(self._notices.discard)
            raise

    async def _result(self, number: int, answer: Answer) -> dict[str, Any]:
        """A server may hang up on a stream once it has sent an event's id, and expects to be asked for the rest."""
        last_event, retry_ms = "", 1000
        while True:
            if answer.status in {401, 403}:
                raise TabmindError(
                    f"The server refused (HTTP {answer.status}). Check its token, and the origins it allows."
                )
            for event in _events(answer):
                last_event = event.get("id", last_event)
                if re.fullmatch(r"[0-9]{1,9}", event.get("retry", "")):
                    retry_ms = max(int(event["retry"]), _SHORTEST_RETRY_MS)
                for reply in _messages(event.get("data", "")):
                    if "error" in reply and (reply.get("id") in (number, None) or answer.status >= 400):
                        raise _Declined(f"The server answered with an error: {to_text(reply['error'])[:500]}")
                    if reply.get("id") == number and isinstance(reply.get("result"), dict):
                        return dict(reply["result"])
            if not (last_event and answer.status == 200 and _is_stream(answer)):
                raise TabmindError(
                    f"The server gave no MCP answer (HTTP {answer.status}). Check that its URL is right."
                )
            await asyncio.sleep(retry_ms / 1000)  # the caller's time limit ends this loop
            answer = await self._send(None, {"Last-Event-ID": last_event})

    async def _notify(self, method: str, parameters: Mapping[str, Any]) -> None:
        with suppress(TabmindError):
            await self._send({"method": method, "params": parameters}, {})

    async def _send(self, message: Mapping[str, Any] | None, extra: Mapping[str, str]) -> Answer:
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        body = json.dumps({"jsonrpc": "2.0", **message}) if message else ""
        return await self._post(self._url, {**headers, **self._session, **extra}, body)


def _is_stream(answer: Answer) -> bool:
    return answer.headers.get("content-type", "").lower().startswith("text/event-stream")


def _events(answer: Answer) -> Iterator[dict[str, str]]:
    """The fields of each whole event. A plain answer counts as one."""
    if not _is_stream(answer):
        yield {"data": answer.text}
        return
    for event in re.sub(r"\r\n?", "\n", answer.text).split("\n\n")[:-1]:
        fields = re.findall(r"^(\w+): ?(.*)", event, re.MULTILINE)
        yield dict(fields) | {"data": "\n".join(value for name, value in fields if name == "data")}


def _messages(data: str) -> list[dict[str, Any]]:
    try:
        value = read_json(data)
    except ValueError:  # such as the empty event that opens a stream
        return []
    return [message for message in (value if isinstance(value, list) else [value]) if isinstance(message, dict)]


def _header_value(value: str) -> str:
    if value.isascii() and value.isprintable() and value == value.strip() and not value.startswith("=?base64?"):
        return value
    return f"=?base64?{base64.b64encode(value.encode(errors='replace')).decode()}?="
