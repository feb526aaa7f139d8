"""Messages in, events out."""

import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from functools import partial

from tabmind.decoding.cache import PrefixCache
from tabmind.decoding.loop import generate_tokens
from tabmind.decoding.options import ReplyOptions
from tabmind.decoding.settings import Sampling
from tabmind.decoding.writer import Writer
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
from tabmind.prompt.fitting import fit
from tabmind.stopwatch import Stopwatch

__all__ = ["Chat", "ReplyOptions"]

_PROGRESS_SECONDS = 0.25
_PLAIN = ReplyOptions()


class Chat:
    """A loaded model. It makes one reply at a time, to any conversation."""

    def __init__(self, model: Model, cache: PrefixCache) -> None:
        self.model = model
        self._cache = cache

    async def reply(
        self,
        messages: Sequence[Message],
        settings: Sampling,
        options: ReplyOptions = _PLAIN,
        *,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> AsyncGenerator[Event]:
        model, capacity = self.model, self._cache.backend.capacity
        stopwatch = Stopwatch(capacity)
        room_for_reply = min(settings.max_tokens or capacity, capacity // 4)
        encode = partial(model.encode, thinking=options.thinking, tools=options.tools)
        prompt = fit(messages, encode, capacity - room_for_reply)
        room = min(settings.max_tokens or capacity, capacity - len(prompt.ids))
        writer = Writer(model, prompt.ids, settings, options, room)
        stopwatch.input_tokens = len(prompt.ids)
        yield GenerationStart(len(prompt.ids), capacity)
        if prompt.dropped_turns or prompt.shortened_results:
            yield ContextTrimmed(prompt.dropped_turns, prompt.shortened_results)

        reason: FinishReason = "length"
        reported = 0.0
        async with aclosing(generate_tokens(self._cache, prompt.ids, writer.choose)) as steps:
            async for step in steps:
                if cancelled():
                    reason = "cancelled"
                    break
                if isinstance(step, PrefillProgress):
                    stopwatch.cached_tokens = len(prompt.ids) - step.total
                    yield step
                    continue
                stopwatch.count_token()
                for event in writer.add(step):
                    yield event
                if writer.ended:
                    reason = "stop"
                    break
                if len(writer.ids) == settings.max_tokens:
                    break
                if time.perf_counter() - reported > _PROGRESS_SECONDS:
                    reported = time.perf_counter()
                    yield GenerationProgress(stopwatch.stats())

        for event in writer.parser.finish(cut_off=not writer.ended):
            yield event
        message = writer.parser.message()
        if writer.parser.whole and not model.vocabulary.decode(writer.ids[-4:]).endswith("\ufffd"):
            model.prompts.remember(messages[-1], message, writer.lead + writer.ids)
        yield GenerationEnd("tool_calls" if message.tool_calls else reason, stopwatch.stats(), message)
