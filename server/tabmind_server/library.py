"""Tabmind from Python: `load` a model, then `generate` or `stream` its replies."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Callable, Generator, Iterable
from contextlib import aclosing, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tabmind.agent.events import Event, RunEnd, RunReason, RunStats, ToolResult
from tabmind.agent.loop import Agent
from tabmind.chat import Chat, ReplyOptions
from tabmind.decoding.settings import Sampling
from tabmind.errors import TabmindError
from tabmind.events import Event as ChatEvent
from tabmind.events import GenerationEnd
from tabmind.loading.plan import SMALLEST_CONTEXT
from tabmind.messages import Message
from tabmind.tools.tool import Tool
from tabmind_server.api.turns import YieldingBackend, turn
from tabmind_server.models.config import choose, load_config
from tabmind_server.models.offers import offer_of
from tabmind_server.models.store import StoredModel
from tabmind_server.native.loading import open_chat
from tabmind_server.native.stepper import Stepper
from tabmind_server.terminal import progress_bar

__all__ = ["Assistant", "Reply", "TabmindError", "load"]

Tools = Iterable[Callable[..., object] | Tool]
_REPLY_OPTIONS = ("thinking", "thinking_budget", "json_schema", "regex", "grammar", "tool_choice", "parallel_calls")


@dataclass(frozen=True)
class Reply:
    text: str
    reasoning: str
    reason: RunReason
    stats: RunStats

    def __str__(self) -> str:
        return self.text


class _TurnTakingChat(Chat):
    """It has the turn only while it makes an event: never while the caller or a tool runs."""

    async def reply(self, *arguments: Any, **options: Any) -> AsyncGenerator[ChatEvent]:
        async with aclosing(super().reply(*arguments, **options)) as events:
            while True:
                with turn:
                    event = await anext(events, None)
                if event is None:
                    return
                yield event


class Assistant:
    """A loaded model and one conversation with it."""

    def __init__(self, name: str, chat: Chat, opening: list[Message]) -> None:
        self.name = name
        self.history: list[Message] = []
        self._opening = opening
        self._chat: Chat | None = chat
        self._running: Stepper[Event] | None = None
        self._starting = threading.Lock()

    def generate(self, prompt: str, *, tools: Tools = (), **options: Any) -> Reply:
        """The whole reply, after any tool calls. `options` are those of `stream`."""
        for event in self.stream(prompt, tools=tools, **options):
            if isinstance(event, GenerationEnd):
                message = event.message
        assert isinstance(event, RunEnd)
        return Reply(message.content, message.reasoning, event.reason, event.stats)

    def stream(self, prompt: str, *, tools: Tools = (), **options: Any) -> Generator[Event]:
        """The reply's events, each made when it is asked for. Leaving them early stops the reply.

        `options` are sampling settings, such as `temperature`, and the reply's, such as `json_schema`.
        """
        with closing(self._start(prompt, tools, options)) as run:
            yield from run

    def stop(self) -> None:
        """End the reply that is being made, if any. Any thread may call it."""
        if running := self._running:
            running.stop()

    def clear(self) -> None:
        """Start a new conversation."""
        self._finish()
        self.history.clear()

    def unload(self) -> None:
        """Free the model's memory. The history stays readable."""
        self._chat = None
        self._finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.unload()

    def _finish(self) -> None:
        if running := self._running:
            running.close()

    def _start(self, prompt: str, tools: Tools, options: dict[str, Any]) -> Stepper[Event]:
        if (chat := self._chat) is None:
            raise TabmindError(f"{self.name} was unloaded. Load it again.")
        if not isinstance(prompt, str):
            raise TypeError(f"The prompt must be a str, not {type(prompt).__name__}.")
        reply = ReplyOptions(**{name: options.pop(name) for name in _REPLY_OPTIONS if name in options})
        settings = chat.model.defaults.updated(options)
        agent = Agent(chat, [tool if isinstance(tool, Tool) else Tool.of(tool) for tool in tools])
        if agent.tools and not chat.model.calls_tools:
            raise TabmindError(f"{self.name} can't call tools. “tabmind models” lists those that can.")
        with self._starting:
            if self._running and not self._running.finished:
                if self._running.owner is not threading.current_thread():
                    raise TabmindError(f"{self.name} is making another reply. Wait for it, or load it a second time.")
                self._finish()
            self._running = Stepper(lambda stop: self._exchange(agent, prompt, settings, reply, stop))
            return self._running

    async def _exchange(
        self, agent: Agent, prompt: str, settings: Sampling, options: ReplyOptions, stop: asyncio.Event
    ) -> AsyncGenerator[Event]:
        """A turn joins the history as it ends, unless it failed or was stopped before its first word."""
        added = [Message("user", prompt)]
        async for event in agent.run([*self._opening, *self.history, *added], settings, options, stop):
            if isinstance(event, GenerationEnd | ToolResult):
                added.append(event.message)
            elif isinstance(event, RunEnd) and (event.reason != "cancelled" or added[1].content or added[1].tool_calls):
                self.history += added
            yield event


def load(
    model: str | os.PathLike[str] | None = None,
    *,
    system: str | None = None,
    context: int | None = None,
    threads: int | None = None,
    config: str | os.PathLike[str] | None = None,
) -> Assistant:
    """`model` is a catalogue name, a hub id, a URL or a folder. It is fetched or exported on first use."""
    for setting, value, least in (("context", context, SMALLEST_CONTEXT), ("threads", threads, 1)):
        if value is not None and (type(value) is not int or value < least):
            raise TabmindError(f"{setting} must be a whole number of at least {least}, not {value!r}.")
    entries = choose(load_config(Path(config) if config else None), [os.fspath(model)] if model else [])
    name, entry = next(iter(entries.items()))
    stored = StoredModel(name, entry.model_copy(update={"context": context or entry.context}))
    with progress_bar() as report:
        chat = open_chat(stored, report, threads=threads)
    chat.cache.backend = YieldingBackend(chat.cache.backend)
    return Assistant(name, _TurnTakingChat(chat.model, chat.cache), offer_of(stored).opening(system))
