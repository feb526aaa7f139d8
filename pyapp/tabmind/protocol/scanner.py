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


class Trimmer:
    """Holds back blank characters until more text follows, as those beside markup belong to it."""

    def __init__(self, blanks: str) -> None:
        self._blanks = blanks
        self._held: list[str] = []
        self._begun = False
        self._before_markup: str | None = None

    def feed(self, text: str) -> str:
        body = text.rstrip(self._blanks)
        if not body:
            self._held.append(text)
            return ""
        passed, self._held = "".join(self._held) + body, [text[len(body) :]]
        if self._before_markup is not None:
            words = passed.lstrip(self._blanks)
            gap = passed[: -len(words)] or self._before_markup
            passed, self._before_markup = gap + words if self._begun else words, None
        self._begun = True
        return passed

    def interrupt(self) -> None:
        """Markup came here. One gap is kept for it, if there is text on both sides."""
        self._before_markup, self._held = "".join(self._held) or self._before_markup or "", []

    def finish(self) -> str:
        return "".join(self._held) if self._before_markup is None else ""
