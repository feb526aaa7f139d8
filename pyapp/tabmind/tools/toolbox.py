"""Gathers the tools for a reply: the built-in ones, the user's own, and those of MCP servers."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tabmind.decoding.constraints import check_schema
from tabmind.errors import TabmindError
from tabmind.tools import mcp
from tabmind.tools.code import CodeTools, Sandbox
from tabmind.tools.files import file_tools
from tabmind.tools.tool import Tool
from tabmind.workspace.workspace import Workspace

MAX_TOOLS = 128
_MCP_SECONDS = 10


class Toolbox:
    def __init__(self, workspace: Workspace, sandbox: Sandbox, post: mcp.Post) -> None:
        self._code = CodeTools(sandbox, workspace)
        self.built_in = [*file_tools(workspace), *self._code.built_in()]
        self._post = post
        self._known: dict[object, list[Tool]] = {}

    async def gather(self, source: str, servers: Sequence[mcp.Server]) -> tuple[list[Tool], list[str]]:
        """The tools, and what was left out and why. A source that fails is tried again next time."""
        sources: dict[object, tuple[str, Callable[[], Awaitable[list[Tool]]]]] = {}
        if source.strip():
            sources[source] = "Your Python tools", partial(self._code.written_by_user, source)
        sources |= {server: (server.url, partial(self._connect, server)) for server in servers}
        self._known = {key: tools for key, tools in self._known.items() if key in sources}
        tools, problems = {tool.name: tool for tool in self.built_in}, []
        for key, (label, fetch) in sources.items():
            try:
                self._known[key] = self._known.get(key) or await fetch()
            except TabmindError as error:
                problems.append(f"{label}: left out. {error}")
            for tool in self._known.get(key, ()):
                try:
                    _add(tools, tool)
                except TabmindError as error:
                    problems.append(f"{label}: {tool.name} is left out. {error}")
        return list(tools.values()), problems

    async def _connect(self, server: mcp.Server) -> list[Tool]:
        try:
            return await asyncio.wait_for(mcp.Client(server, self._post).tools(), _MCP_SECONDS)
        except TimeoutError as error:
            raise TabmindError(f"It did not answer within {_MCP_SECONDS} s.") from error


def built_in_definitions() -> list[dict[str, Any]]:
    """Describing a tool uses none of what running it needs."""
    nothing: Any = None
    return [tool.definition for tool in Toolbox(nothing, nothing, nothing).built_in]


def _add(tools: dict[str, Tool], tool: Tool) -> None:
    if len(tools) == MAX_TOOLS:
        raise TabmindError(f"A model is given at most {MAX_TOOLS} tools.")
    function = tool.definition["function"]
    check_schema(function["parameters"])
    # A later tool never takes an earlier one's place, or a server could pose as `write`.
    names = (tool.name, *(f"{tool.name}_{number}" for number in range(2, len(tools) + 3)))
    name = next(name for name in names if name not in tools)
    tools[name] = replace(tool, definition={"type": "function", "function": function | {"name": name}})
