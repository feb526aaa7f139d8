"""The token loop."""

from collections.abc import AsyncGenerator, Callable, Sequence

from tabmind.backend import Logits
from tabmind.decoding.cache import PrefixCache
from tabmind.events import PrefillProgress


async def generate_tokens(
    cache: PrefixCache, prompt: Sequence[int], sample: Callable[[Logits], int]
) -> AsyncGenerator[PrefillProgress | int]:
    """Yield progress before each prefill chunk, then tokens until the context is full.

    Nothing is in flight at a yield, so the caller may stop at any of them and the cache stays true.
    """
    cache.keep_prefix_of(prompt)
    reused = len(cache)
    while len(cache) < len(prompt):
        yield PrefillProgress(len(cache) - reused, len(prompt) - reused)
        logits = await cache.extend_towards(prompt)
    while len(cache) < cache.backend.capacity:
        token = sample(logits)
        yield token
        logits = await cache.extend([token])
