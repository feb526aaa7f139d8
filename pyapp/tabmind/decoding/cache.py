"""Knows which tokens a backend's KV cache holds, so that none is run twice."""

import operator
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import compress, count
from typing import TypeVar

from tabmind.backend import Backend, Logits
from tabmind.decoding.pace import WIDE, Pace

DEFAULT_PREFILL_BATCH = 512

_Result = TypeVar("_Result")


def shared_length(one: Sequence[int], other: Sequence[int]) -> int:
    differences = map(operator.ne, one, other)
    return next(compress(count(), differences), min(len(one), len(other)))


class PrefixCache:
    def __init__(self, backend: Backend, prefill_batch: int = DEFAULT_PREFILL_BATCH) -> None:
        self.backend = backend
        self.tokens: list[int] = []
        self._largest_chunk = prefill_batch
        self.pace = Pace()
        self.passes, self.last_seconds = 0, 0.0

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def chunk_size(self) -> int:
        return min(self.pace.chunk_size, self._largest_chunk)

    def keep_prefix_of(self, prompt: Sequence[int]) -> None:
        """Forget all but the start that `prompt` shares. Its last token is always run again, for its logits."""
        shared = shared_length(self.tokens, prompt[:-1])
        if shared < len(self.tokens):
            del self.tokens[shared if self.backend.can_rewind else 0 :]

    async def extend_towards(self, prompt: Sequence[int]) -> Logits:
        """Run the next chunk of `prompt`."""
        return await self.extend(prompt[len(self) : len(self) + self.chunk_size])

    async def extend(self, tokens: Sequence[int]) -> Logits:
        is_short = 1 < len(tokens) < WIDE <= min(len(self.tokens), self._largest_chunk) and self.backend.can_rewind
        again = WIDE - len(tokens) if is_short and self.pace.widening_pays(len(tokens)) else 0
        logits = await self._run(self.backend.forward, tokens, again)
        if again:
            self.pace.note_widened(self.last_seconds)
        elif is_short:
            self.pace.note_short(len(tokens), self.last_seconds)
        elif len(tokens) == self.chunk_size:
            self.pace.note_chunk(len(tokens), self.last_seconds)
        return logits

    async def extend_with_rows(self, tokens: Sequence[int]) -> Sequence[Logits]:
        return await self._run(self.backend.forward_rows, tokens)

    async def _run(
        self, forward: Callable[[Sequence[int], int], Awaitable[_Result]], tokens: Sequence[int], again: int = 0
    ) -> _Result:
        position = len(self.tokens) - again
        started = time.perf_counter()
        try:
            result = await forward([*self.tokens[position:], *tokens], position)
        except BaseException:
            self.tokens.clear()  # what a failed run left in the cache is unknown
            raise
        self.last_seconds = time.perf_counter() - started
        self.tokens += tokens
        self.passes += 1
        return result
