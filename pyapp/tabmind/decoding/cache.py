"""Knows which tokens a backend's KV cache holds, so that none is run twice."""

import operator
import time
from collections.abc import Awaitable, Callable, Sequence
from itertools import compress, count
from typing import TypeVar

from tabmind.backend import Backend, Logits

# Stop and the desktop wait for the chunk in flight, so its size follows the device's measured speed.
_CHUNK_SECONDS = 0.4
_SMALLEST_CHUNK = 64
DEFAULT_PREFILL_BATCH = 512
# From this many tokens on, WebGPU attention reads the cache once for all of them. On a slow GPU a shorter run is
# quicker if cached tokens fill it up. That is tried only once short runs keep the user waiting, and kept if it wins.
_WIDE = 32

_Result = TypeVar("_Result")


def shared_length(one: Sequence[int], other: Sequence[int]) -> int:
    differences = map(operator.ne, one, other)
    return next(compress(count(), differences), min(len(one), len(other)))


class PrefixCache:
    def __init__(self, backend: Backend, prefill_batch: int = DEFAULT_PREFILL_BATCH) -> None:
        self.backend = backend
        self.tokens: list[int] = []
        self._largest_chunk = prefill_batch
        self.chunk_size = min(_SMALLEST_CHUNK, prefill_batch)
        self._short_seconds_per_token = self._widened_seconds = 0.0
        self.passes, self.last_seconds = 0, 0.0

    def __len__(self) -> int:
        return len(self.tokens)

    def keep_prefix_of(self, prompt: Sequence[int]) -> None:
        """Forget all but the start that `prompt` shares. Its last token is always run again, for its logits."""
        shared = shared_length(self.tokens, prompt[:-1])
        if shared < len(self.tokens):
            del self.tokens[shared if self.backend.can_rewind else 0 :]

    async def extend_towards(self, prompt: Sequence[int]) -> Logits:
        """Run the next chunk of `prompt`."""
        return await self.extend(prompt[len(self) : len(self) + self.chunk_size])

    async def extend(self, tokens: Sequence[int]) -> Logits:
        is_short = 1 < len(tokens) < _WIDE <= len(self.tokens) and self.backend.can_rewind
        again = _WIDE - len(tokens) if is_short and self._widening_pays(len(tokens)) else 0
        logits = await self._run(self.backend.forward, tokens, again)
        seconds = self.last_seconds
        if again:
            self._widened_seconds = seconds
            if seconds < _CHUNK_SECONDS:  # a quick device, whose slow short run was compiling shaders
                self._short_seconds_per_token = 0
        elif is_short:
            self._short_seconds_per_token = seconds / len(tokens)
        elif len(tokens) == self.chunk_size:
            self._resize_chunks(seconds)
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

    def _widening_pays(self, tokens: int) -> bool:
        expected = tokens * self._short_seconds_per_token
        return self._largest_chunk >= _WIDE and expected > max(self._widened_seconds, _CHUNK_SECONDS)

    def _resize_chunks(self, seconds: float) -> None:
        if seconds < _CHUNK_SECONDS / 2:
            self.chunk_size = min(self.chunk_size * 2, self._largest_chunk)
        elif seconds > _CHUNK_SECONDS * 2 and self.chunk_size // 2 >= _SMALLEST_CHUNK:
            self.chunk_size //= 2
