"""OpenAI's chat completions, for web/library."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial

from tabmind.agent.events import RunEnd, ToolCallExecuting, ToolResult
from tabmind.agent.loop import Agent
from tabmind.browser.bridge import Cancelled, JsError, ask_page
from tabmind.browser.models import Models
from tabmind.browser.services import Services
from tabmind.chat import ReplyOptions
from tabmind.decoding.settings import Sampling
from tabmind.errors import InvalidNumbers
from tabmind.events import Event, GenerationEnd
from tabmind.messages import Message
from tabmind.openai.answers import Answerer
from tabmind.openai.errors import ApiError
from tabmind.openai.fields import parse_request
from tabmind.openai.requests import read_chat_request
from tabmind.openai.shapes import Json
from tabmind.tools import tool


@dataclass(frozen=True)
class Output:
    body: Json


@dataclass(frozen=True)
class Completed:
    failure: Json | None = None


class Completions:
    def __init__(self, services: Services) -> None:
        self._host, self._tell = services.host, services.tell

    async def complete(self, models: Models, stop: asyncio.Event, request: str, functions: list[str]) -> None:
        """`functions` names the tools that the page runs."""
        try:
            await self._answer(models, stop, request, functions)
            self._tell(Completed())
        except ApiError as error:
            failure = error.body()["error"] | {"status": error.status}
            self._tell(Completed(failure))

    async def _answer(self, models: Models, stop: asyncio.Event, text: str, functions: list[str]) -> None:
        body = parse_request(text)
        request, running = read_chat_request(body), await models.running(stop)
        if body["model"] != running.offer.name:
            raise ApiError(f"{running.offer.name} is loaded. Load the other first.", "model", status=404)
        tools = [
            tool.Tool(dict(definition), partial(self._run, definition["function"]["name"]))
            for definition in request.options.tools
            if definition["function"]["name"] in functions
        ]
        if 0 < len(tools) < len(request.options.tools):
            raise ApiError("Give every tool a function, or none of them.", "tools")
        reply = partial(_as_one_reply, Agent(running.chat, tools), stop) if tools else None
        outputs = Answerer(running.offer.name, running.chat, running.offer.opening).chat_completion(
            request, stop.is_set, reply
        )
        try:
            async with aclosing(outputs):
                async for output in outputs:
                    if stop.is_set():
                        raise Cancelled
                    self._tell(Output(output))
        except (JsError, InvalidNumbers) as error:
            raise ApiError(await models.recover(error), status=500) from error

    async def _run(self, name: str, arguments: tool.Arguments) -> tool.Output:
        return tool.Output(await ask_page(self._host, "tool", {"name": name, "arguments": arguments}))


async def _as_one_reply(
    agent: Agent, stop: asyncio.Event, messages: Sequence[Message], settings: Sampling, options: ReplyOptions
) -> AsyncGenerator[Event]:
    """The text of all steps. Their calls have been run, so the client is told of none."""
    async with aclosing(agent.run(messages, settings, options, stop)) as events:
        async for event in events:
            if isinstance(event, GenerationEnd):
                last = event
            elif isinstance(event, RunEnd):
                counts = {
                    name: getattr(event.stats, name) for name in ("input_tokens", "cached_tokens", "output_tokens")
                }
                reason = "length" if event.reason == "step_limit" else event.reason
                yield GenerationEnd(reason, replace(last.stats, **counts), replace(last.message, tool_calls=()))
            elif not isinstance(event, ToolCallExecuting | ToolResult):
                yield event
