"""Fitting a conversation into the context by dropping its oldest turns."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from tabmind.errors import TabmindError
from tabmind.messages import Message

MAX_MESSAGE_CHARACTERS = 1_000_000
_REMEDY = "Shorten it, send it in parts, or load the model with a larger context."


@dataclass(frozen=True)
class Prompt:
    ids: list[int]
    dropped_turns: int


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
    def without(turns: int) -> list[int]:
        return encode([*messages[: starts[0]], *messages[starts[turns] :]])

    if len(without(0)) <= budget:
        return Prompt(without(0), 0)
    cuts = _stable_cuts(messages, starts, step=budget)
    chosen = bisect_left(cuts, True, key=lambda turns: len(without(turns)) <= budget)
    if chosen == len(cuts):
        raise TabmindError(
            f"This message is too long: it needs {len(without(cuts[-1])):,} tokens, and the context has room "
            f"for {budget:,} beside the reply. {_REMEDY}"
        )
    return Prompt(without(cuts[chosen]), cuts[chosen])


def _stable_cuts(messages: Sequence[Message], starts: Sequence[int], step: int) -> list[int]:
    """How many turns may be dropped: one choice every `step` characters, about a quarter of the context.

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
