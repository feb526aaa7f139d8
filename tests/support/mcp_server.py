"""A server on the official MCP SDK, and Tabmind's client on native HTTP."""

import httpx
from mcp.server.mcpserver import MCPServer
from starlette.middleware.cors import CORSMiddleware

from support.reference import run
from support.storage import workspace_with
from tabmind.tools.mcp import Answer, Server
from tabmind.tools.toolbox import Toolbox
from tabmind_bench.hosting import hosted


def mcp_server(calls, extra=(), **options):
    server = MCPServer("weather", log_level="CRITICAL")

    @server.tool()
    def weather(city: str) -> str:
        """Tell the weather."""
        calls.append(city)
        if city == "Atlantis":
            raise LookupError(city)
        return "rainy"

    for function in extra:
        server.add_tool(function)
    everything = {name: ["*"] for name in ("allow_origins", "allow_methods", "allow_headers", "expose_headers")}
    return hosted(CORSMiddleware(server.streamable_http_app(**options), **everything))


async def post(url, headers, body):
    async with httpx.AsyncClient() as client:
        response = await client.request("POST" if body else "GET", url, headers=headers, content=body)
    return Answer(response.status_code, dict(response.headers), response.text)


def gather(url, post=post):
    tools, problems = run(Toolbox(workspace_with()[0], None, post).gather("", [Server(url)]))
    return {tool.name: tool for tool in tools}, problems
