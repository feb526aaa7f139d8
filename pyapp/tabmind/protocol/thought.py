"""Splitting a reply into its thought and its answer."""

from tabmind.events import TextDelta, ThinkingDelta, ThinkingEnd, ThinkingStart
from tabmind.protocol.scanner import Scanner, Trimmer

OPEN, CLOSE = "<think>", "</think>"
GAP = "\n\n"  # between the thought and the answer

Part = ThinkingStart | ThinkingDelta | ThinkingEnd | TextDelta


class ThoughtSplitter:
    """A thought can only open a reply. Later tags are text."""

    def __init__(self, *, in_thought: bool, exact: bool = False) -> None:
        """An `exact` answer is all that follows the thought's `GAP`, and can't open a thought itself."""
        self.in_thought = in_thought
        self._exact = exact
        self._undecided = not in_thought and not exact
        self._blanks: list[str] = []  # with `_start`, the reply so far while it may still open a thought
        self._start = ""
        self._closing, self._trimmer = Scanner([CLOSE]), Trimmer("\n")
        self._trimmer.interrupt()
        self._announced = False
        self._gap_left: int | None = 0  # how many newlines may still be skipped; None is all

    def feed(self, text: str) -> list[Part]:
        if self._undecided:
            text = self._decide(text)
        if not self.in_thought:
            return self._answer(text)
        scan = self._closing.feed(text)
        parts = self._think(scan.before)
        if scan.mark:
            self.in_thought, self._gap_left = False, len(GAP) if self._exact else None
            parts += [ThinkingEnd()] * self._announced + self._answer(scan.after)
        return parts

    def finish(self) -> list[Part]:
        """What was held back, unless it is a piece of a tag."""
        held = self._closing.finish() if self.in_thought else self._start
        held = held if held == "<" else ""
        if self.in_thought:
            return self._think(held) + [ThinkingEnd()] * self._announced
        return self._answer("".join(self._blanks) + held)

    def _decide(self, text: str) -> str:
        start = self._start + text if self._start else text.lstrip()
        self._blanks.append(text[: max(len(text) - len(start), 0)])
        if len(start) < len(OPEN) and OPEN.startswith(start):
            self._start = start
            return ""
        blanks, self._blanks, self._start = "".join(self._blanks), [], ""
        self._undecided, self.in_thought = False, start.startswith(OPEN)
        return start.removeprefix(OPEN) if self.in_thought else blanks + start

    def _think(self, text: str) -> list[Part]:
        if not (text := self._trimmer.feed(text)):
            return []
        announced, self._announced = self._announced, True
        return [ThinkingDelta(text)] if announced else [ThinkingStart(), ThinkingDelta(text)]

    def _answer(self, text: str) -> list[Part]:
        if self._gap_left is None:
            text = text.lstrip("\n")
            self._gap_left = 0 if text else None
        elif self._gap_left:
            text, self._gap_left = text[self._gap_left :], max(self._gap_left - len(text), 0)
        return [TextDelta(text)] if text else []
