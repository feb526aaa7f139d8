"""Tokens to text, with no character cut in two."""

from collections.abc import Callable, Sequence

# Past this many tokens, what is still undecodable is broken rather than unfinished.
_MAX_PENDING = 32


class Detokenizer:
    def __init__(self, decode: Callable[[Sequence[int]], str]) -> None:
        self._decode = decode
        self._pending: list[int] = []
        self._shown = 0

    def feed(self, token: int) -> str:
        self._pending.append(token)
        text = self._decode(self._pending)
        whole = text.rstrip("\ufffd")
        if whole == text or len(self._pending) >= _MAX_PENDING:
            return self._release(text)
        fresh = whole[self._shown :]
        self._shown += len(fresh)
        return fresh

    def finish(self) -> str:
        """What is left, with U+FFFD for a character that the model never completed."""
        return self._release(self._decode(self._pending))

    def _release(self, text: str) -> str:
        fresh = text[self._shown :]
        self._pending, self._shown = [], 0
        return fresh
