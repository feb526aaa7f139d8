"""Messages in, events out."""

import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from tabmind.decoding.cache import PrefixCache, shared_length
from tabmind.decoding.loop import generate_tokens
from tabmind.decoding.options import ReplyOptions
from tabmind.decoding.settings import Sampling
from tabmind.decoding.speculation import Ledger, Speculator
from tabmind.decoding.writer import Writer
from tabmind.errors import PromptTooLong, TabmindError
from tabmind.events import (
    ContextTrimmed,
    Event,
    FinishReason,
    GenerationEnd,
    GenerationProgress,
    GenerationStart,
    PrefillProgress,
)
from tabmind.messages import Message
from tabmind.model import Model
from tabmind.prompt.fitting import Prompt, fit
from tabmind.stopwatch import Stopwatch

__all__ = ["Chat", "ReplyOptions"]

_PROGRESS_SECONDS = 0.25
_PLAIN = ReplyOptions()

# Called with a prompt before it is read, to fill the cache a quicker way.
Restore = Callable[[Sequence[int]], Awaitable[None]]


class Chat:
    """A loaded model. It makes one reply at a time, to any conversation."""

    def __init__(self, model: Model, cache: PrefixCache) -> None:
        self.model = model
        self.cache = cache
        self._ledger = Ledger(cache.backend.max_rows if cache.backend.can_rewind else 1)

    async def reply(
        self,
        messages: Sequence[Message],
        settings: Sampling,
        options: ReplyOptions = _PLAIN,
        *,
        cancelled: Callable[[], bool] = lambda: False,
        restore: Restore | None = None,
    ) -> AsyncGenerator[Event]:
        model, capacity = self.model, self.capacity(options)
        stopwatch = Stopwatch(capacity)
        history, begun = (messages[:-1], messages[-1]) if options.continues else (messages, None)
        written = len(model.vocabulary.encode(begun.reasoning + begun.content)) if begun else 0
        prompt = self._fit(history, settings, options, capacity - written)
        writer = Writer(model, prompt.ids, settings, options, _room(settings, capacity, prompt.ids))
        ids = prompt.ids + (writer.take_up(begun) if begun else [])
        async with aclosing(self._write(ids, writer, _room(settings, capacity, ids), stopwatch, cancelled)) as events:
            yield await anext(events)
            if prompt.dropped_turns or prompt.shortened_results:
                yield ContextTrimmed(prompt.dropped_turns, prompt.shortened_results)
            if restore:
                await restore(ids)
            async for event in events:
                if isinstance(event, GenerationEnd):
                    if begun and not event.message.reasoning:
                        event = replace(event, message=replace(event.message, reasoning=begun.reasoning))
                    whole = writer.parser.whole and not model.vocabulary.decode(writer.ids[-4:]).endswith("\ufffd")
                    if whole and options.remembers:
                        model.prompts.remember(history[-1], event.message, writer.lead + writer.ids)
                yield event

    def complete(
        self,
        prompt: Sequence[int],
        settings: Sampling,
        options: ReplyOptions = _PLAIN,
        *,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> AsyncGenerator[Event]:
        """Go on from these tokens, with no template and no thought."""
        capacity = self.capacity(options)
        stopwatch, room = Stopwatch(capacity), _room(settings, capacity, prompt)
        writer = Writer(self.model, prompt, settings, options, room, raw=True)
        return self._write(prompt, writer, room, stopwatch, cancelled)

    def start_of(self, messages: Sequence[Message], options: ReplyOptions = _PLAIN) -> list[int]:
        """The tokens that a prompt starts with, whatever the user adds to `messages`."""
        capacity = self.capacity(options)
        one, other = (self._fit([*messages, Message("user", text)], Sampling(), options, capacity).ids for text in "a1")
        return one[: shared_length(one, other)]

    async def prefill(
        self, tokens: Sequence[int], *, fewest: int = 1, cancelled: Callable[[], bool] = lambda: False
    ) -> None:
        """Read `tokens` ahead of the prompt that will start with them, unless under `fewest` of them are new."""
        if shared_length(self.cache.tokens, tokens) + fewest <= len(tokens) < self.cache.backend.capacity:
            self.cache.keep_prefix_of(tokens)
            while len(self.cache) < len(tokens) and not cancelled():
                await self.cache.extend_towards(tokens)

    def capacity(self, options: ReplyOptions) -> int:
        return min(self.cache.backend.capacity, options.context or self.cache.backend.capacity)

    def _fit(self, messages: Sequence[Message], settings: Sampling, options: ReplyOptions, capacity: int) -> Prompt:
        encode = partial(self.model.encode, thinking=options.thinking, tools=options.tools)
        if not options.trims:
            return Prompt(encode(messages), 0)
        if capacity <= 0:
            raise TabmindError("This reply fills the context. Load the model with a larger one to continue it.")
        return fit(messages, encode, capacity - min(settings.max_tokens or capacity, capacity // 4))

    async def _write(
        self, prompt: Sequence[int], writer: Writer, room: int, stopwatch: Stopwatch, cancelled: Callable[[], bool]
    ) -> AsyncGenerator[Event]:
        stopwatch.input_tokens = len(prompt)
        yield GenerationStart(len(prompt), stopwatch.capacity)
        reason: FinishReason = "length"
        reported = 0.0
        speculator = Speculator(self._ledger, writer.drafters(prompt))
        async with aclosing(generate_tokens(self.cache, prompt, writer.choose, speculator, room)) as steps:
            async for step in steps:
                if cancelled():
                    reason = "cancelled"
                    break
                if isinstance(step, PrefillProgress):
                    stopwatch.cached_tokens = len(prompt) - step.total
                    yield step
                    continue
                stopwatch.count_token(self.cache.passes)
                for event in writer.add(step):
                    yield event
                if writer.ended:
                    reason = "stop"
                    break
                if time.perf_counter() - reported > _PROGRESS_SECONDS:
                    reported = time.perf_counter()
                    yield GenerationProgress(stopwatch.stats())

        for event in writer.parser.finish(cut_off=not writer.ended):
            yield event
        message = writer.parser.message()
        yield GenerationEnd("tool_calls" if message.tool_calls else reason, stopwatch.stats(), message)


def _room(settings: Sampling, capacity: int, prompt: Sequence[int]) -> int:
    """How many tokens the reply can have."""
    if len(prompt) >= capacity:
        raise PromptTooLong(len(prompt), capacity)
    return min(settings.max_tokens or capacity, capacity - len(prompt))
