"""A short measure of a device's speed."""

import random
from collections.abc import Callable
from dataclasses import dataclass

from tabmind.decoding.cache import PrefixCache

_PREFILL_TOKENS, _DECODE_TOKENS = 512, 64
_SECONDS = 5  # for each, on a slow device


@dataclass(frozen=True)
class Speed:
    prefill_tokens: int = 0
    prefill_seconds: float = 0
    decode_tokens: int = 0
    decode_seconds: float = 0


async def measure(cache: PrefixCache, vocabulary_size: int, cancelled: Callable[[], bool]) -> Speed:
    room = cache.backend.capacity // 2
    tokens = random.Random(0).choices(range(vocabulary_size), k=min(_PREFILL_TOKENS, room))

    async def timed(total: int, width: Callable[[], int]) -> tuple[int, float]:
        """The first pass is left out, as it may compile shaders."""
        await cache.extend(tokens[: width()])
        done, seconds = 0, 0.0
        while done < total and seconds < _SECONDS and not cancelled():
            await cache.extend(chunk := tokens[done : min(done + width(), total)])
            done, seconds = done + len(chunk), seconds + cache.last_seconds
        return done, seconds

    cache.tokens.clear()
    decode = await timed(min(_DECODE_TOKENS, room), lambda: 1)
    cache.tokens.clear()
    return Speed(*await timed(len(tokens), lambda: cache.chunk_size), *decode)
