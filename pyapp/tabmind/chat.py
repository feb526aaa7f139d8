"""Messages in, events out."""

import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial
from typing import Any

from tabmind.decoding.cache import PrefixCache
from tabmind.decoding.detokenizer import Detokenizer
from tabmind.decoding.loop import generate_tokens
from tabmind.decoding.sampling import Sampler
from tabmind.decoding.settings import Sampling
from tabmind.events import (
    ContextTrimmed,
    Event,
    FinishReason,
    GenerationEnd,
    GenerationProgress,
    GenerationStart,
    PrefillProgress,
)
from tabmind.messages import Message, Tool
from tabmind.model import Model
from tabmind.prompt.fitting import fit
from tabmind.protocol.scanner import Scanner
from tabmind.protocol.thought import OPEN, ThoughtSplitter
from tabmind.stopwatch import Stopwatch

_PROGRESS_SECONDS = 0.25


@dataclass(frozen=True)
class ReplyOptions:
    thinking: bool = True
    thinking_budget: int | None = 2048
    tools: Sequence[Tool] = ()
    tool_choice: str = "auto"  # or "none", "required", a tool's name
    json_schema: dict[str, Any] | None = None
    regex: str | None = None
    grammar: str | None = None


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
        prompt = fit(messages, partial(model.encode, thinking=options.thinking), capacity - room_for_reply)
        stopwatch.input_tokens = len(prompt.ids)
        yield GenerationStart(len(prompt.ids), capacity)
        if prompt.dropped_turns:
            yield ContextTrimmed(prompt.dropped_turns)

        detokenizer, stops = Detokenizer(model.vocabulary.decode), Scanner(settings.stop)
        splitter = ThoughtSplitter(in_thought=model.vocabulary.decode(prompt.ids[-8:]).rstrip().endswith(OPEN))
        reply: list[int] = []
        reason: FinishReason = "length"
        reported = 0.0
        async with aclosing(generate_tokens(self._cache, prompt.ids, Sampler(settings, prompt.ids))) as steps:
            async for step in steps:
                if cancelled():
                    reason = "cancelled"
                    break
                if isinstance(step, PrefillProgress):
                    stopwatch.cached_tokens = len(prompt.ids) - step.total
                    yield step
                    continue
                stopwatch.count_token()
                ended = step in model.stop_ids
                if not ended:
                    reply.append(step)
                scan = stops.feed(detokenizer.finish() if ended else detokenizer.feed(step))
                for delta in splitter.feed(scan.before):
                    yield delta
                if ended or scan.mark:
                    reason = "stop"
                    break
                if len(reply) == settings.max_tokens:
                    break
                if time.perf_counter() - reported > _PROGRESS_SECONDS:
                    reported = time.perf_counter()
                    yield GenerationProgress(stopwatch.stats())

        for delta in (*splitter.feed(stops.finish()), *splitter.finish()):
            yield delta
        model.vocabulary.remember(prompt.ids, reply)
        yield GenerationEnd(reason, stopwatch.stats(), Message("assistant", model.vocabulary.decode(reply)))
