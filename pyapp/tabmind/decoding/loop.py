"""The token loop."""

from collections.abc import AsyncGenerator, Callable, Sequence

from tabmind.backend import Logits
from tabmind.decoding.cache import PrefixCache
from tabmind.decoding.speculation import Speculator
from tabmind.events import PrefillProgress


async def generate_tokens(
    cache: PrefixCache, prompt: Sequence[int], sample: Callable[[Logits], int], speculator: Speculator, room: int
) -> AsyncGenerator[PrefillProgress | int]:
    """Yield progress before each prefill chunk, then at most `room` tokens.

    Every token is drawn from the model's own logits. A draft only has the next ones ready if it matches the draw.
    Nothing is in flight at a yield, so the caller may stop at any of them and the cache stays true.
    """
    cache.keep_prefix_of(prompt)
    reused = len(cache)
    while len(cache) < len(prompt):
        yield PrefillProgress(len(cache) - reused, len(prompt) - reused)
        logits = await cache.extend_towards(prompt)
    ready: list[tuple[int, Logits]] = []  # drafted tokens that the cache holds, last first, and what follows each
    for left in reversed(range(room)):
        token = sample(logits)
        yield token
        if not left:
            return
        speculator.follow(token)
        if ready and ready[-1][0] == token:
            logits = ready.pop()[1]
            continue
        del cache.tokens[len(cache) - len(ready) :]
        if draft := speculator.draft(left):
            logits, *rows = await cache.extend_with_rows([token, *draft])
            ready = list(zip(draft, rows, strict=True))[::-1]
        else:
            logits, ready = await cache.extend([token]), []
        speculator.ledger.note_pass(1 + len(draft), cache.last_seconds)
