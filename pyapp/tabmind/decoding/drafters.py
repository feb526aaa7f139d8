"""Cheap guesses at the next tokens. A wrong one costs time, and never changes the reply."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Protocol

_MATCH_LENGTHS = (1, 2, 3, 4, 6, 8, 12)
_KIND_OF_MATCH = [max(known for known in _MATCH_LENGTHS if known <= max(length, 1)) for length in range(13)]


@dataclass(frozen=True)
class Guess:
    tokens: Sequence[int]
    kinds: Sequence[Hashable]  # one a token: how often each kind comes true is measured


class Drafter(Protocol):
    def guess(self, token: int, limit: int) -> Guess | None:
        """At most `limit` tokens to follow `token`. It is called with every token of the reply, in order."""


class ContextDrafter:
    """Finds where the last tokens came before, and guesses what followed them there."""

    def __init__(self, prompt: Sequence[int]) -> None:
        self._text = "".join(map(chr, prompt))  # a character a token, as searching a string is quick
        self._at = self._matched = 0

    def guess(self, token: int, limit: int) -> Guess | None:
        text = self._text = self._text + chr(token)
        if self._matched and text[self._at] == text[-1]:
            self._at, self._matched = self._at + 1, self._matched + 1
        else:
            self._matched = 0
        for length in _MATCH_LENGTHS:
            if length > self._matched:
                start = text.rfind(text[-length:], 0, -1)
                if start < 0:
                    break
                self._at, self._matched = start + length, length
        if not self._matched:
            return None
        tokens = list(islice(cycle(map(ord, text[self._at : self._at + limit])), limit))
        return Guess(tokens, (_KIND_OF_MATCH[self._matched :] + _KIND_OF_MATCH[-1:] * limit)[:limit])


class ForcedDrafter:
    """Guesses the usual spelling of the text that a constraint leaves no choice about."""

    def __init__(self, forced_text: Callable[[], str], encode: Callable[[str], list[int]]) -> None:
        self._forced_text, self._encode = forced_text, encode

    def guess(self, token: int, limit: int) -> Guess | None:
        text = self._forced_text()
        tokens = self._encode(text)[:limit] if len(text) > 1 else []
        # The last one may be merged with the free text after it.
        return Guess(tokens, ["forced"] * (len(tokens) - 1) + ["last forced"]) if tokens else None
