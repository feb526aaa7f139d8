"""A client for the tools of an MCP server, over Streamable HTTP. The official SDK needs sockets, which a page lacks."""

import asyncio
import itertools
import json
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from tabmind.errors import TabmindError
from tabmind.protocol.arguments import read_json
from tabmind.tools.function import to_text
from tabmind.tools.tool import Arguments, Image, Output, Tool

_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")
_MAX_PAGES = 20


@dataclass(frozen=True)
class Server:
    url: str
    token: str = ""
    ask: bool = True  # whether each call waits for the user's approval


@dataclass(frozen=True)
class Answer:
    status: int
    headers: Mapping[str, str]  # by lower-case name
    text: str


# URL, headers, body. It raises TabmindError when nothing answers.
Post = Callable[[str, Mapping[str, str], str], Awaitable[Answer]]


class Client:
    def __init__(self, server: Server, post: Post) -> None:
        self._server = server
        self._post = post
        self._ids = itertools.count(1)
        self._session: dict[str, str] = {}
        self._notices: set[asyncio.Future[None]] = set()

    async def tools(self) -> list[Tool]:
        await self._initialize()
        tools, cursor = [], dict[str, str]()
        try:
            for _ in range(_MAX_PAGES):
                page = await self._request("tools/list", cursor)
                tools += [self._tool(listed) for listed in page["tools"]]
                if not page.get("nextCursor"):
                    return tools
                cursor = {"cursor": page["nextCursor"]}
        except (KeyError, TypeError) as error:
            raise TabmindError(f"Its list of tools is malformed ({error!r}).") from error
        raise TabmindError(f"It lists more than {_MAX_PAGES} pages of tools.")

    def _tool(self, listed: Mapping[str, Any]) -> Tool:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", listed["name"])[:64]
        function = {"name": name, "description": listed.get("description") or "", "parameters": listed["inputSchema"]}
        definition = {"type": "function", "function": function}
        return Tool(definition, partial(self._call, listed["name"]), needs_approval=self._server.ask)

    async def _call(self, name: str, arguments: Arguments) -> Output:
        result = await self._request("tools/call", {"name": name, "arguments": arguments})
        parts = result.get("content", [])
        text = "\n".join(map(_as_text, parts)) or to_text(result.get("structuredContent", "(No output.)"))
        images = tuple(Image(name, part["mimeType"], part["data"]) for part in parts if part["type"] == "image")
        return Output(text, failed=bool(result.get("isError")), images=images)

    async def _initialize(self) -> None:
        self._session = {}
        hello = {"protocolVersion": _VERSIONS[0], "capabilities": {}, "clientInfo": {"name": "Tabmind", "version": "1"}}
        version = (await self._request("initialize", hello)).get("protocolVersion")
        if version not in _VERSIONS:
            raise TabmindError(f"It speaks MCP {version}, and Tabmind speaks {', '.join(_VERSIONS)}.")
        self._session["MCP-Protocol-Version"] = version
        await self._notify("notifications/initialized", {})

    async def _request(self, method: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
        message = {"id": next(self._ids), "method": method, "params": parameters}
        try:
            answer = await self._send(message)
            if answer.status == 404 and "Mcp-Session-Id" in self._session:  # the session has ended
                await self._initialize()
                answer = await self._send(message)
        except asyncio.CancelledError:
            if method == "tools/call":  # dropping the connection does not stop the server's work
                notice = asyncio.ensure_future(self._notify("notifications/cancelled", {"requestId": message["id"]}))
                self._notices.add(notice)
                notice.add_done_callback(self._notices.discard)
            raise
        if session := answer.headers.get("mcp-session-id"):
            self._session["Mcp-Session-Id"] = session
        if answer.status in {401, 403}:
            raise TabmindError(
                f"The server refused (HTTP {answer.status}). Check its token, and the origins it allows."
            )
        for reply in _messages(answer):
            if "error" in reply:
                raise TabmindError(f"The server answered with an error: {to_text(reply['error'])[:500]}")
            if reply.get("id") == message["id"] and isinstance(reply.get("result"), dict):
                return dict(reply["result"])
        raise TabmindError(f"The server gave no MCP answer (HTTP {answer.status}). Check that its URL is right.")

    async def _notify(self, method: str, parameters: Mapping[str, Any]) -> None:
        with suppress(TabmindError):
            await self._send({"method": method, "params": parameters})

    async def _send(self, message: Mapping[str, Any]) -> Answer:
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream", **self._session}
        if self._server.token:
            headers["Authorization"] = f"Bearer {self._server.token}"
        return await self._post(self._server.url, headers, json.dumps({"jsonrpc": "2.0", **message}))


def _messages(answer: Answer) -> Iterator[dict[str, Any]]:
    bodies = [answer.text]
    if answer.headers.get("content-type", "").startswith("text/event-stream"):
        events = re.sub(r"\r\n?", "\n", answer.text).split("\n\n")
        bodies = ["\n".join(re.findall(r"^data:(.*)", event, re.MULTILINE)) for event in events]
    for body in bodies:
        with suppress(ValueError):  # such as the empty event that opens a stream
            if isinstance(message := read_json(body), dict):
                yield message


def _as_text(part: Mapping[str, Any]) -> str:
    inner = part.get("resource", part)
    return str(inner.get("text", inner.get("uri", f"({part['type']})")))
