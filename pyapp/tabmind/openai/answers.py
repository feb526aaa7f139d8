"""Answering a request with a loaded model. A streamed request yields its chunks, and any other one whole response."""

import secrets
import time
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate

from tabmind.chat import Chat, ReplyOptions
from tabmind.decoding.settings import Sampling
from tabmind.events import Event, Stats
from tabmind.messages import Message
from tabmind.openai.errors import TOO_LONG, ApiError, blaming
from tabmind.openai.pieces import Piece, pieces_of
from tabmind.openai.requests import ChatRequest, Request, TextRequest
from tabmind.openai.shapes import ChatShape, Json, Shape, TextShape

DEFAULT_TEXT_TOKENS = 16  # as at OpenAI
_SLICE = 16_384

Reply = Callable[[Sequence[Message], Sampling, ReplyOptions], AsyncGenerator[Event]]


@dataclass(frozen=True)
class Answerer:
    name: str
    chat: Chat
    opening: Callable[[str | None], list[Message]]  # see `Offer.opening`

    def chat_completion(
        self, request: ChatRequest, cancelled: Callable[[], bool], reply: Reply | None = None
    ) -> AsyncGenerator[Json]:
        """`reply` stands in for the model's single one."""
        self._refuse_if_huge("\n".join(message.content for message in request.messages), "messages")
        settings = self.chat.model.defaults.updated(request.sampling)
        reply = reply or partial(self.chat.reply, cancelled=cancelled)
        events = reply(request.conversation(self.opening), settings, request.options)
        return self._respond(request, "messages", events, ChatShape(logprobs=request.options.top_logprobs is not None))

    def text_completion(
        self, request: TextRequest, encode: Callable[[str], list[int]], cancelled: Callable[[], bool]
    ) -> AsyncGenerator[Json]:
        model, prompt = self.chat.model, request.prompt
        if isinstance(prompt, str):
            self._refuse_if_huge(prompt, "prompt")
        ids = encode(prompt) if isinstance(prompt, str) else prompt
        self._check_ids(ids, "prompt")
        if not ids:
            raise ApiError("It is empty, and this model has no token to start a text with.", "prompt")
        settings = replace(model.defaults, max_tokens=model.defaults.max_tokens or DEFAULT_TEXT_TOKENS)
        with blaming("prompt"):
            events = self.chat.complete(ids, settings.updated(request.sampling), request.options, cancelled=cancelled)
        offset = len(prompt if isinstance(prompt, str) else model.vocabulary.decode(prompt))
        shape = TextShape(offset, logprobs=request.options.top_logprobs is not None)
        return self._respond(request, "prompt", events, shape)

    def _refuse_if_huge(self, text: str, param: str) -> None:
        """Counting all of it would take seconds. Slices give a rough count, so only a wide miss is judged by them."""
        capacity = self.chat.cache.backend.capacity
        slices = (text[at : at + _SLICE] for at in range(0, len(text), _SLICE))
        counts = accumulate(len(self.chat.model.vocabulary.encode(part)) for part in slices)
        if len(text) > max(2 * capacity, _SLICE) and any(count > 2 * capacity for count in counts):
            reason = f"The prompt has over twice the {capacity:,} tokens that the context holds. Shorten it."
            raise ApiError(reason, param, code=TOO_LONG)

    def _check_ids(self, ids: Collection[int], param: str) -> None:
        size = self.chat.model.config["vocab_size"]
        if ids and not 0 <= min(ids) <= max(ids) < size:
            raise ApiError(f"This model's token ids are 0 to {size - 1}.", param)

    async def _respond(
        self, request: Request, param: str, events: AsyncGenerator[Event], shape: Shape
    ) -> AsyncGenerator[Json]:
        head = {"id": f"{shape.id_prefix}-{secrets.token_hex(12)}", "created": int(time.time()), "model": self.name}
        async with aclosing(events), aclosing(pieces_of(events)) as pieces:
            self._check_ids(request.options.logit_bias, "logit_bias")
            with blaming(param):
                await anext(events)  # the prompt is made by now
            if not request.stream:
                yield head | _whole([piece async for piece in pieces], shape)
                return
            head |= {"object": shape.chunk_object} | ({"usage": None} if request.streams_usage else {})
            async for piece in pieces:
                for choice in shape.chunks(piece):
                    yield head | {"choices": [choice]}
                if piece.end and request.streams_usage:
                    yield head | {"choices": [], "usage": _usage(piece.end.stats)}


def _whole(pieces: Sequence[Piece], shape: Shape) -> Json:
    end = pieces[-1].end
    assert end
    text, thought = "".join(piece.text for piece in pieces), "".join(piece.thought for piece in pieces)
    joined = Piece(text, thought, tuple(token for piece in pieces for token in piece.tokens))
    return {"object": shape.whole_object, "choices": [shape.whole(joined, end)], "usage": _usage(end.stats)}


def _usage(stats: Stats) -> Json:
    return {
        "prompt_tokens": stats.input_tokens,
        "completion_tokens": stats.output_tokens,
        "total_tokens": stats.input_tokens + stats.output_tokens,
        "prompt_tokens_details": {"cached_tokens": stats.cached_tokens},
    }
