import json
from typing import Annotated

import httpx
import pytest
from pydantic import Field

from support.mcp_server import gather, mcp_server, post
from support.reference import run
from tabmind.tools.mcp import Answer


@pytest.mark.parametrize("options", [{}, {"json_response": True}, {"stateless_http": True}], ids=str)
def test_the_official_servers_tools_are_called_and_ask_first(options):
    calls = []
    with mcp_server(calls, **options) as url:
        tools, problems = gather(f"{url}mcp")
        good, bad = (run(tools["weather"].run({"city": city})) for city in ("Oslo", "Atlantis"))
    assert (good.text, good.failed, bad.failed) == ("rainy", False, True)
    assert tools["weather"].needs_approval and calls == ["Oslo", "Atlantis"] and problems == []


def test_an_ended_session_is_started_again():
    sessions = []

    async def watched(url, headers, body):
        sessions.append(headers.get("Mcp-Session-Id"))
        return await post(url, headers, body)

    with mcp_server([]) as url:
        tools, _ = gather(f"{url}mcp", watched)
        httpx.delete(f"{url}mcp", headers={"Mcp-Session-Id": sessions[-1]}).raise_for_status()
        assert run(tools["weather"].run({"city": "Oslo"})).text == "rainy"
    assert len(set(filter(None, sessions))) == 2


def test_a_server_cannot_replace_a_tool_and_what_cannot_be_enforced_is_named():
    def write(text: str) -> str:
        return text

    def odd(value: Annotated[str, Field(json_schema_extra={"not": {"const": "x"}})]) -> str:
        return value

    with mcp_server([], [write, odd]) as url:
        tools, [problem] = gather(f"{url}mcp")
    assert not tools["write"].needs_approval and tools["write_2"].needs_approval
    assert "odd is left out" in problem and "odd" not in tools


def test_a_server_without_the_handshake_is_spoken_to_statelessly():
    def region(name: Annotated[str, Field(json_schema_extra={"x-mcp-header": "Region"})]) -> str:
        return name

    async def stateless_only(url, headers, body):
        if json.loads(body)["method"] == "initialize":
            return Answer(400, {}, json.dumps({"id": 1, "error": {"code": -32022, "message": "Unsupported"}}))
        assert headers["MCP-Protocol-Version"] == "2026-07-28"
        return await post(url, headers, body)

    with mcp_server([], [region]) as url:
        tools, problems = gather(f"{url}mcp", stateless_only)
        assert problems == [] and run(tools["region"].run({"name": "Tromsø"})).text == "Tromsø"


def test_a_stream_that_the_server_hangs_up_on_is_resumed():
    stream, held = {"content-type": "text/event-stream"}, {}

    async def hanging_up(url, headers, body):
        if not body:
            return held.pop(headers["Last-Event-ID"])
        answer = await post(url, headers, body)
        if "tools/call" not in body:
            return answer
        held["7"] = answer
        return Answer(200, stream, 'id: 7\nretry: 1\ndata:\n\nid: 8\ndata: {"cut off')

    with mcp_server([]) as url:
        tools, _ = gather(f"{url}mcp", hanging_up)
        assert run(tools["weather"].run({"city": "Oslo"})).text == "rainy"


def test_a_wrong_url_leaves_the_other_tools_working():
    with mcp_server([]) as url:
        tools, [problem] = gather(f"{url}elsewhere")
    assert "URL" in problem and "read" in tools
