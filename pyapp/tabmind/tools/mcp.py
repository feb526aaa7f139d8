"""A client for the tools of an MCP server, over Streamable HTTP. The official SDK needs sockets, which a page lacks."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from tabmind.errors import TabmindError
from tabmind.tools.function import to_text
from tabmind.tools.mcp_wire import Answer, Connection, Post
from tabmind.tools.tool import Arguments, Image, Output, Tool

__all__ = ["Answer", "Client", "Post", "Server"]

_MAX_PAGES = 20


@dataclass(frozen=True)
class Server:
    url: str
    token: str = ""
    ask: bool = True  # whether each call waits for the user's approval


class Client:
    def __init__(self, server: Server, post: Post) -> None:
        self._server = server
        self._connection = Connection(server.url, server.token, post)

    async def tools(self) -> list[Tool]:
        await self._connection.open()
        tools, cursor = [], dict[str, str]()
        try:
            for _ in range(_MAX_PAGES):
                page = await self._connection.request("tools/list", cursor)
                tools += [self._tool(listed) for listed in page["tools"]]
                if not page.get("nextCursor"):
                    return tools
                cursor = {"cursor": page["nextCursor"]}
        except (KeyError, TypeError, AttributeError) as error:
            raise TabmindError(f"Its list of tools is malformed ({error!r}).") from error
        raise TabmindError(f"It lists more than {_MAX_PAGES} pages of tools.")

    def _tool(self, listed: Mapping[str, Any]) -> Tool:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", listed["name"])[:64]
        function = {"name": name, "description": listed.get("description") or "", "parameters": listed["inputSchema"]}
        definition = {"type": "function", "function": function}
        return Tool(
            definition, partial(self._call, listed["name"], listed["inputSchema"]), needs_approval=self._server.ask
        )

    async def _call(self, name: str, schema: Any, arguments: Arguments) -> Output:
        routing = {"Mcp-Name": name, **dict(_mirrored(schema, arguments))}
        result = await self._connection.request("tools/call", {"name": name, "arguments": arguments}, routing)
        if result.get("resultType") == "input_required":
            raise TabmindError("The server wants more input during the call, which Tabmind can't give.")
        parts = result.get("content", [])
        text = "\n".join(map(_as_text, parts)) or to_text(result.get("structuredContent", "(No output.)"))
        images = tuple(Image(name, part["mimeType"], part["data"]) for part in parts if part["type"] == "image")
        return Output(text, failed=bool(result.get("isError")), images=images)


def _mirrored(schema: Any, value: Any) -> Iterator[tuple[str, str]]:
    """The arguments that a schema wants repeated in headers."""
    if not isinstance(schema, dict):
        return
    if isinstance(value, Mapping):
        for key, inner in schema.get("properties", {}).items():
            yield from _mirrored(inner, value.get(key))
    elif "x-mcp-header" in schema and isinstance(value, str | int):
        yield f"Mcp-Param-{schema['x-mcp-header']}", str(value).lower() if isinstance(value, bool) else str(value)


def _as_text(part: Mapping[str, Any]) -> str:
    inner = part.get("resource", part)
    return str(inner.get("text", inner.get("uri", f"({part['type']})")))
