"""Runs the agent for the page, with the tools that the page lends it."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import aclosing
from dataclasses import asdict
from typing import Any

from tabmind.agent.loop import Agent
from tabmind.browser.bridge import Cancelled, JsError, JsObject, explain
from tabmind.browser.models import Models
from tabmind.browser.notices import ToolsLeftOut
from tabmind.browser.services import Services
from tabmind.chat import ReplyOptions
from tabmind.errors import TabmindError
from tabmind.messages import Message, ToolCall
from tabmind.protocol.arguments import read_json
from tabmind.tools import mcp
from tabmind.tools.code import Ran
from tabmind.tools.tool import Tool
from tabmind.tools.toolbox import Toolbox


class Replies:
    def __init__(self, services: Services, models: Models) -> None:
        self._services, self._host, self._tell, self._models = services, services.host, services.tell, models
        self._toolbox = Toolbox(services.workspace, self._run_in_sandbox, self._post)

    async def reply(
        self,
        stop: asyncio.Event,
        messages: list[dict[str, Any]],
        sampling: dict[str, Any],
        options: dict[str, Any],
        form: dict[str, str],
        system_prompt: str | None,
        tools: dict[str, Any] | None,
    ) -> None:
        running = await self._models.running(stop)
        if any(message.get("attachments") for message in messages):
            capacity = min(running.notice.capacity, options.get("context") or running.notice.capacity)
            messages = await self._services.get("documents").ground(messages, running.chat.model, capacity, stop)
        history = [*running.offer.opening(system_prompt), *map(Message.from_fields, messages)]
        settings = running.notice.defaults.updated(sampling)
        offered = await self._gather(stop, **tools) if tools and running.chat.model.calls_tools else []
        agent = Agent(
            running.chat, offered, self._approve, memory_bytes=lambda: running.bytes + self._host.pythonBytes()
        )
        try:
            async with aclosing(agent.run(history, settings, ReplyOptions(**options, **_form(**form)), stop)) as events:
                async for event in events:
                    self._tell(event)
        except JsError as error:
            await self._models.park()
            raise TabmindError(f"The model stopped: {explain(error)} Send again to restart it.") from error

    async def _gather(self, stop: asyncio.Event, source: str, servers: list[dict[str, Any]]) -> list[Tool]:
        gathering = asyncio.ensure_future(self._toolbox.gather(source, [mcp.Server(**server) for server in servers]))
        stopping = asyncio.ensure_future(stop.wait())
        await asyncio.wait([gathering, stopping], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        if gathering.cancel():
            raise Cancelled
        tools, problems = gathering.result()
        if problems:
            self._tell(ToolsLeftOut(problems))
        return tools

    async def _abortable(self, function: JsObject, *values: object) -> Any:
        """Cancelling the Python task aborts the JavaScript one."""
        controller = self._host.newAbortController()
        try:
            return await function(*values, controller.signal)
        except JsError as error:
            raise TabmindError(explain(error)) from error
        finally:
            controller.abort()

    async def _approve(self, call: ToolCall) -> bool:
        return bool(await self._abortable(self._host.askPage, "approve", json.dumps(asdict(call))))

    async def _run_in_sandbox(self, job: dict[str, Any]) -> Ran:
        ran = await self._abortable(self._host.askPage, "sandbox", json.dumps(job))
        written = {path: content.to_bytes() for path, content in ran.written.items()}
        return Ran(ran.output, ran.error or None, dict.fromkeys(ran.deleted) | written)

    async def _post(self, url: str, headers: Mapping[str, str], body: str) -> mcp.Answer:
        try:
            return mcp.Answer(**json.loads(await self._abortable(self._host.post, url, json.dumps(headers), body)))
        except TabmindError as error:
            raise TabmindError(
                f"The request to {url} failed ({error}). Check that the server runs, and allows this page by CORS."
            ) from error


def _form(kind: str, text: str) -> dict[str, Any]:
    try:
        return {kind: read_json(text) if kind == "json_schema" else text} if kind else {}
    except ValueError as error:
        raise TabmindError(f"The JSON schema in Settings is not valid JSON: {error}") from error
