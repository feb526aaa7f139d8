"""Splitting a reply into its thought and its answer."""

from tabmind.events import TextDelta, ThinkingDelta
from tabmind.protocol.scanner import Scanner

OPEN, CLOSE = "<think>", "</think>"

Delta = ThinkingDelta | TextDelta


class ThoughtSplitter:
    """A thought can only open a reply. Later tags are text."""

    def __init__(self, *, in_thought: bool) -> None:
        self._opening: str | None = None if in_thought else ""  # the reply so far, while it may still open a thought
        self._closing = Scanner([CLOSE]) if in_thought else None
        self._skip_newlines = in_thought

    def feed(self, text: str) -> list[Delta]:
        if self._opening is not None:
            text, self._opening = self._opening + text, None
            start = text.lstrip()
            if start.startswith(OPEN):
                text, self._closing, self._skip_newlines = start.removeprefix(OPEN), Scanner([CLOSE]), True
            elif OPEN.startswith(start):
                self._opening = text
                return []
        if self._closing is None:
            return self._emit(TextDelta, text)
        scan = self._closing.feed(text)
        deltas = self._emit(ThinkingDelta, scan.before)
        if scan.mark:
            self._closing, self._skip_newlines = None, True
            deltas += self._emit(TextDelta, scan.after)
        return deltas

    def finish(self) -> list[Delta]:
        if self._closing:
            return self._emit(ThinkingDelta, self._closing.finish())
        return self._emit(TextDelta, self._opening or "")

    def _emit(self, kind: type[Delta], text: str) -> list[Delta]:
        if self._skip_newlines:
            text = text.lstrip("\n")
            self._skip_newlines = not text
        return [kind(text)] if text else []
