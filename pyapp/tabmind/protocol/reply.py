"""A streamed reply to thinking, text and tool calls: in linear time, and the same however the stream is cut."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from tabmind.events import TextDelta, ThinkingDelta, ToolCallStart
from tabmind.messages import Message, Tool, ToolCall
from tabmind.protocol.dialects import load_dialect, parameters_by_name
from tabmind.protocol.scanner import Scanner
from tabmind.protocol.thought import Part, ThoughtSplitter

Parsed = Part | ToolCallStart


class ReplyParser:
    def __init__(
        self,
        dialect: str | None = None,
        tools: Sequence[Tool] = (),
        *,
        in_thought: bool = False,
        exact: bool = False,
        may_think: bool = True,
        stop: Sequence[str] = (),
    ) -> None:
        """An `exact` answer is passed on untouched, unless it starts with a call. `stop` ends any other's text."""
        self._thought = ThoughtSplitter(in_thought=in_thought, exact=exact or not may_think)
        self._splitter, self._tag = None, ""
        if dialect:
            from tabmind.protocol.calls import CallSplitter  # brings in the constraints, which start-up does without

            self._splitter = CallSplitter(load_dialect(dialect), parameters_by_name(tools))
            self._tag = load_dialect(dialect).tag if exact else ""
        self._start = ""  # of an exact answer, while it may still be `_tag`
        self._stops = Scanner(stop) if stop and not exact else None
        self._reasoning: list[str] = []
        self._content: list[str] = []
        self.stopped = False

    @property
    def in_thought(self) -> bool:
        return self._thought.in_thought

    @property
    def calls(self) -> Sequence[ToolCall]:
        return self._splitter.calls if self._splitter else ()

    def call_started_by(self, text: str, *, eager: bool) -> str:
        return self._splitter.started_by(text, eager=eager) if self._splitter and not self.in_thought else ""

    def feed(self, text: str) -> list[Parsed]:
        return self._record(self._split(self._thought.feed(text)))

    def finish(self, *, cut_off: bool = False) -> list[Parsed]:
        events = self._split(self._thought.finish())
        if self._start and not cut_off:
            events.append(TextDelta(self._start))
        if self._splitter:
            events += self._splitter.finish(cut_off=cut_off)
            if cut_off or self._splitter.broken_off:
                self._splitter.broken_off |= bool(self.calls)
                self._splitter.calls.clear()
        events = self._record(events)
        stops, self._stops = self._stops, None
        return events + self._record([TextDelta(held)] if stops and (held := stops.finish()) else [])

    @property
    def whole(self) -> bool:
        """Whether `message` holds all that was written."""
        return not (self.stopped or self.in_thought or (self._splitter and self._splitter.broken_off))

    def message(self) -> Message:
        return Message("assistant", "".join(self._content), "".join(self._reasoning), tuple(self.calls))

    def _split(self, parts: list[Part]) -> list[Parsed]:
        events: list[Parsed] = []
        for part in parts:
            events += self._split_text(part.text) if self._splitter and isinstance(part, TextDelta) else [part]
        return events

    def _split_text(self, text: str) -> Sequence[Parsed]:
        if self._tag:
            text, self._start = self._start + text, ""
            if len(text) < len(self._tag) and self._tag.startswith(text):
                self._start = text
                return []
            self._splitter, self._tag = self._splitter if text.startswith(self._tag) else None, ""
        return self._splitter.feed(text) if self._splitter else [TextDelta(text)]

    def _record(self, events: list[Parsed]) -> list[Parsed]:
        passed: list[Parsed] = []
        for event in events:
            if self.stopped:
                break
            if isinstance(event, ThinkingDelta):
                self._reasoning.append(event.text)
            elif isinstance(event, TextDelta):
                if self._stops:
                    scan = self._stops.feed(event.text)
                    event, self.stopped = TextDelta(scan.before), bool(scan.mark)
                if not event.text:
                    continue
                self._content.append(event.text)
            passed.append(event)
        return passed


def parse_reply(
    chunks: Iterable[str], dialect: str, tools: Sequence[Tool] | None = (), in_thought: bool = False
) -> dict[str, Any]:
    """The reply as an OpenAI-shaped message. One that ends inside a call has no calls at all."""
    parser = ReplyParser(dialect, tools or (), in_thought=in_thought)
    for chunk in chunks:
        parser.feed(chunk)
    parser.finish()
    message = parser.message()
    calls = [
        {
            "id": f"call_{index}",  # by position, so that equal replies give equal messages
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
        }
        for index, call in enumerate(message.tool_calls)
    ]
    return {
        "role": "assistant",
        "content": message.content,
        "reasoning_content": message.reasoning,
        "tool_calls": calls,
    }
