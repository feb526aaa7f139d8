"""Runs the agent for the page, with the tools that the page lends it."""

import asyncio
import json
from collections.abc import Mapping
from contextlib import aclosing, suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from tabmind.agent.events import ToolResult
from tabmind.agent.loop import Agent
from tabmind.browser.bridge import Cancelled, JsError, abortable, ask_page
from tabmind.browser.loader import Running
from tabmind.browser.models import Models
from tabmind.browser.notices import ToolsLeftOut
from tabmind.browser.services import Services
from tabmind.chat import ReplyOptions
from tabmind.errors import InvalidNumbers, TabmindError
from tabmind.events import GenerationEnd
from tabmind.messages import Message, ToolCall
from tabmind.protocol.arguments import read_json
from tabmind.tools import mcp
from tabmind.tools.code import Ran
from tabmind.tools.tool import Tool
from tabmind.tools.toolbox import Toolbox

# Fewer new tokens than this are read with the user's message, in the same pass.
_WORTH_A_PASS = 32


@dataclass(frozen=True)
class Request:
    messages: list[dict[str, Any]]
    sampling: dict[str, Any]
    options: dict[str, Any]
    form: dict[str, str]
    system_prompt: str | None
    tools: dict[str, Any] | None
    conversation: str = ""

    def reply_options(self) -> ReplyOptions:
        kind, text = self.form["kind"], self.form["text"]
        try:
            form: dict[str, Any] = {kind: read_json(text) if kind == "json_schema" else text} if kind else {}
        except ValueError as error:
            raise TabmindError(f"The JSON schema in Settings is not valid JSON: {error}") from error
        return ReplyOptions(**self.options | form)


class Replies:
    def __init__(self, services: Services, models: Models) -> None:
        self._services, self._host, self._tell, self._models = services, services.host, services.tell, models
        self._toolbox = Toolbox(services.workspace, self._run_in_sandbox, self._post)

    async def reply(self, stop: asyncio.Event, **fields: Any) -> None:
        request = Request(**fields)
        running = await self._models.running(stop, request.options.get("context"))
        history, options = await self._history(running, request, stop), request.reply_options()
        settings = running.notice.defaults.updated(request.sampling)
        tools, problems = await self._gather(running, request, stop)
        if problems:
            self._tell(ToolsLeftOut(problems))
        agent = Agent(
            running.chat,
            tools,
            self._approve,
            memory_bytes=lambda: running.bytes + self._host.pythonBytes(),
            restore=partial(running.saved.restore, request.conversation, cancelled=stop.is_set),
        )
        continues = options.continues
        try:
            async with aclosing(agent.run(history, settings, options, stop)) as events:
                async for event in events:
                    self._tell(event)
                    if isinstance(event, GenerationEnd | ToolResult):
                        history = [*history[: len(history) - continues], event.message]
                        continues = False
        except (JsError, InvalidNumbers) as error:
            raise TabmindError(await self._models.recover(error)) from error
        with suppress(JsError):  # the reply is over, and the next one will meet the fault
            await running.saved.save(request.conversation, history)

    async def prepare(self, stop: asyncio.Event, **fields: Any) -> None:
        """Read what the next prompt will start with, while the user types. The reply will tell of any failure."""
        request, running = Request(**fields), self._models.loaded
        if not running or (request.messages and request.messages[-1]["role"] == "user"):  # its files would be searched
            return
        chat = running.chat
        with suppress(Cancelled, TabmindError, JsError):
            tools, _ = await self._gather(running, request, stop)
            options = replace(request.reply_options(), tools=[tool.definition for tool in tools])
            start = chat.start_of(await self._history(running, request, stop), options)
            await running.saved.restore(request.conversation, start, stop.is_set)
            await chat.prefill(start, fewest=_WORTH_A_PASS, cancelled=stop.is_set)

    async def _history(self, running: Running, request: Request, stop: asyncio.Event) -> list[Message]:
        messages = request.messages
        if any(message.get("attachments") for message in messages):
            capacity = running.chat.capacity(request.reply_options())
            messages = await self._services.get("documents").ground(messages, running.chat.model, capacity, stop)
        history = [*running.offer.opening(request.system_prompt), *map(Message.from_fields, messages)]
        await running.saved.recall(request.conversation, history)
        return history

    async def _gather(self, running: Running, request: Request, stop: asyncio.Event) -> tuple[list[Tool], list[str]]:
        if not (request.tools and running.chat.model.calls_tools):
            return [], []
        servers = [mcp.Server(**server) for server in request.tools["servers"]]
        gathering = asyncio.ensure_future(self._toolbox.gather(request.tools["source"], servers))
        stopping = asyncio.ensure_future(stop.wait())
        await asyncio.wait([gathering, stopping], return_when=asyncio.FIRST_COMPLETED)
        stopping.cancel()
        if gathering.cancel():
            raise Cancelled
        return gathering.result()

    async def _approve(self, call: ToolCall) -> bool:
        return bool(await ask_page(self._host, "approve", asdict(call)))

    async def _run_in_sandbox(self, job: dict[str, Any]) -> Ran:
        ran = await ask_page(self._host, "sandbox", job)
        written = {path: content.to_bytes() for path, content in ran.written.items()}
        return Ran(ran.output, ran.error or None, dict.fromkeys(ran.deleted) | written)

    async def _post(self, url: str, headers: Mapping[str, str], body: str) -> mcp.Answer:
        try:
            return mcp.Answer(
                **json.loads(await abortable(self._host, self._host.post, url, json.dumps(headers), body))
            )
        except TabmindError as error:
            raise TabmindError(
                f"The request to {url} failed ({error}). Check that the server runs, and allows this page by CORS."
            ) from error
