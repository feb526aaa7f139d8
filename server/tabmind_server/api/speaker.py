"""A chat model as an instance holds it. This is imported only once one loads."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import cached_property

import tokenizers

from tabmind.chat import Chat
from tabmind.decoding.cache import PrefixCache
from tabmind.openai.answers import Answerer
from tabmind.openai.requests import ChatRequest, TextRequest
from tabmind.openai.shapes import Json
from tabmind_export.progress import ignore
from tabmind_server.api.turns import YieldingBackend, turn
from tabmind_server.models.offers import offer_of
from tabmind_server.models.store import StoredModel
from tabmind_server.native.loading import open_chat


class Speaker:
    def __init__(self, stored: StoredModel) -> None:
        self._stored, entry = stored, stored.entry
        opened = open_chat(stored, ignore, threads=entry.threads)
        chat = Chat(opened.model, PrefixCache(YieldingBackend(opened.cache.backend), entry.prefill_batch))
        self._vocabulary = chat.model.vocabulary
        self._answerer = Answerer(stored.name, chat, offer_of(stored).opening)
        with turn:
            if opening := self._answerer.opening(None):
                asyncio.run(chat.prefill(chat.start_of(opening)))
            elif entry.prefix:
                asyncio.run(chat.prefill(self._encode("")))

    async def answer(self, request: ChatRequest | TextRequest, cancelled: Callable[[], bool]) -> AsyncGenerator[Json]:
        with turn:
            if isinstance(request, ChatRequest):
                outputs = self._answerer.chat_completion(request, cancelled)
            else:
                outputs = self._answerer.text_completion(request, self._encode, cancelled)
            async with aclosing(outputs):
                async for output in outputs:
                    yield output

    def _encode(self, prompt: str) -> list[int]:
        """With no template, control tokens are the client's to write. So they are not escaped."""
        ids = self._vocabulary.encode(self._stored.entry.prefix + prompt)
        return ids if ids[: len(self._start)] == self._start else self._start + ids

    @cached_property
    def _start(self) -> list[int]:
        """What the model's tokenizer puts before any text, which is a template's job in a chat."""
        return list(tokenizers.Tokenizer.from_file(str(self._stored.locate("tokenizer.json"))).encode("").ids)
