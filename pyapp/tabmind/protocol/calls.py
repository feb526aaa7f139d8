"""Splitting an answer into its text and its tool calls."""

import secrets
from copy import copy

from tabmind.decoding.constraints.language import NOTHING
from tabmind.events import TextDelta, ToolCallStart
from tabmind.messages import ToolCall
from tabmind.protocol.dialects import Dialect, Parameters
from tabmind.protocol.prose import Prose
from tabmind.protocol.scanner import Trimmer

_NAME_WITHIN = 300


class CallSplitter:
    def __init__(self, dialect: Dialect, tools: Parameters) -> None:
        self._dialect, self._tools = dialect, tools
        self._prose, self._trimmer = Prose(dialect), Trimmer(" \t\r\n")
        self._call: list[str] = []  # the open call's characters
        self._syntax = dialect.syntax
        self._named = False
        self.calls: list[ToolCall] = []
        self.broken_off = False

    def feed(self, text: str) -> list[TextDelta | ToolCallStart]:
        events: list[TextDelta | ToolCallStart] = []
        at = 0
        while at < len(text):
            if self._call:
                at = self._read_call(text, at, events)
                continue
            prose, opening, at = self._prose.feed(text, at)
            self._say(prose, events)
            self._read_call(opening, 0, events)
        return events

    def finish(self, *, cut_off: bool) -> list[TextDelta | ToolCallStart]:
        held = self._prose.held
        meant = len(held.rstrip()) > len(self._dialect.tag) or (len(held) > 1 and self._prose.between_sentences)
        self.broken_off = bool(self._call or (held and (cut_off or meant)))
        rest = "" if self.broken_off else self._trimmer.feed(held) + self._trimmer.finish()
        return [TextDelta(rest)] if rest else []

    def started_by(self, text: str, *, eager: bool) -> str:
        """The call so far, if `text` would leave no doubt that one has begun. With `eager`, its tag is enough."""
        if not self._prose.held and "<" not in text:
            return ""
        trial = copy(self._prose)
        _, opening, at = trial.feed(text)
        if opening:
            return opening + text[at:]
        intent = trial.held.startswith(self._dialect.tag) if eager else self._dialect.intent.match(trial.held)
        return trial.held if intent and trial.between_sentences else ""

    def _say(self, text: str, events: list[TextDelta | ToolCallStart]) -> None:
        if text := self._trimmer.feed(text):
            events.append(TextDelta(text))

    def _read_call(self, text: str, start: int, events: list[TextDelta | ToolCallStart]) -> int:
        for at in range(start, len(text)):
            self._syntax = self._syntax.after(ord(text[at]))
            if self._syntax is NOTHING:
                self._close(events)
                return at
            self._call.append(text[at])
            if not self._named and text[at] in '">' and len(self._call) < _NAME_WITHIN:
                self._announce(events)
            if self._syntax.complete:
                self._close(events)
                return at + 1
        return len(text)

    def _announce(self, events: list[TextDelta | ToolCallStart]) -> None:
        if named := self._dialect.named.match("".join(self._call)):
            self._named = True
            events.append(ToolCallStart(named[1]))

    def _close(self, events: list[TextDelta | ToolCallStart]) -> None:
        text = "".join(self._call)
        if read := self._syntax.complete and self._dialect.read(text, self._tools):
            self.calls.append(ToolCall(f"call_{secrets.token_hex(8)}", *read))
            self._trimmer.interrupt()
            if not self._named:
                events.append(ToolCallStart(read[0]))
        else:
            self._say(text, events)
        self._call, self._syntax, self._named = [], self._dialect.syntax, False
