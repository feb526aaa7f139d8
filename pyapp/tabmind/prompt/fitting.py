"""Fitting a conversation into the context by dropping its oldest turns, then shortening its oldest tool results."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from tabmind.errors import TabmindError
from tabmind.messages import Message
from tabmind.prompt.shortening import Shortening, shortenings

MAX_MESSAGE_CHARACTERS = 1_000_000
_REMEDY = "Shorten it, send it in parts, or load the model with a larger context."


@dataclass(frozen=True)
class Prompt:
    ids: list[int]
    dropped_turns: int
    shortened_results: int = 0


def fit(messages: Sequence[Message], encode: Callable[[Sequence[Message]], list[int]], budget: int) -> Prompt:
    """Encode `messages` in at most `budget` tokens. What precedes the first user message is always kept."""
    starts = [index for index, message in enumerate(messages) if message.role == "user"]
    if not starts:
        raise TabmindError("The conversation has no user message to answer.")
    characters = len(messages[starts[-1]].content)
    if characters > MAX_MESSAGE_CHARACTERS:
        raise TabmindError(
            f"This message is too long: it has {characters:,} characters, and the limit is "
            f"{MAX_MESSAGE_CHARACTERS:,}. Shorten it, or send it in parts."
        )

    @cache
    def trimmed(turns: int, shortening: Shortening | None) -> Prompt:
        kept = shortening.apply(messages, starts[-1]) if shortening else messages
        shortened = sum(new.content != old.content for new, old in zip(kept, messages, strict=True))
        return Prompt(encode([*kept[: starts[0]], *kept[starts[turns] :]]), turns, shortened)

    if len(trimmed(0, None).ids) <= budget:
        return trimmed(0, None)
    # From the mildest to the harshest.
    trims: list[tuple[int, Shortening | None]] = [(turns, None) for turns in _stable_cuts(messages, starts, budget)]
    if steps := [at for at in range(starts[-1], len(messages)) if messages[at].role == "assistant"]:
        cuts = [steps[count] for count in _stable_cuts(messages, steps, budget)]
        trims += [(len(starts) - 1, shortening) for shortening in shortenings(messages, cuts, steps[-1])]
    chosen = bisect_left(trims, True, key=lambda trim: len(trimmed(*trim).ids) <= budget)
    if chosen == len(trims):
        raise TabmindError(
            f"This {'task' if steps else 'message'} is too long: it needs {len(trimmed(*trims[-1]).ids):,} tokens, "
            f"and the context has room for {budget:,} beside the reply. {_REMEDY}"
        )
    return trimmed(*trims[chosen])


def _stable_cuts(messages: Sequence[Message], starts: Sequence[int], step: int) -> list[int]:
    """How many turns or steps may go: one choice every `step` characters, about a quarter of the context.

    A cut changes the prompt's start and so costs a whole prefill. These stay put as the conversation grows.
    """
    cuts = []
    characters = 0
    for turn in range(1, len(starts)):
        before = characters
        characters += sum(len(m.content) + len(m.reasoning) + 32 for m in messages[starts[turn - 1] : starts[turn]])
        if characters // step > before // step:
            cuts.append(turn)
    return sorted({*cuts, len(starts) - 1})
