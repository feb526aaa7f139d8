"""Finding marks in text that arrives in pieces."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Scan:
    before: str
    mark: str | None = None
    after: str = ""


class Scanner:
    """Passes text on at once, except an ending that may turn out to start a mark."""

    def __init__(self, marks: Sequence[str]) -> None:
        self._marks = marks
        self._starts = {mark[:length] for mark in marks for length in range(1, len(mark))}
        self._longest = max(map(len, self._starts), default=0)
        self._held = ""

    def feed(self, text: str) -> Scan:
        text, self._held = self._held + text, ""
        # The mark that ends first wins, which is the one that a stream of single characters would find.
        found = [(at + len(mark), at, mark) for mark in self._marks if (at := text.find(mark)) >= 0]
        if found:
            end, start, mark = min(found)
            return Scan(text[:start], mark, text[end:])
        for start in range(max(len(text) - self._longest, 0), len(text)):
            if text[start:] in self._starts:
                text, self._held = text[:start], text[start:]
                break
        return Scan(text)

    def finish(self) -> str:
        held, self._held = self._held, ""
        return held
