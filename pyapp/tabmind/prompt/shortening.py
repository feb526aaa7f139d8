"""Making room inside one long task, which has no older turn left to drop."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from tabmind.messages import Message

_STUB = 200
_NOTE = "\n[{:,} more characters were cut to fit the context.]"


@dataclass(frozen=True)
class Shortening:
    old: int  # the messages before this index lose their thoughts, and all but a stub of their results
    arguments: bool = False  # and of their long arguments
    newest: int | None = None  # how many characters each later result keeps

    def apply(self, messages: Sequence[Message], start: int) -> list[Message]:
        """`messages` with the task that begins at `start` shortened."""
        return [*messages[:start], *(self._shorten(messages[at], at < self.old) for at in range(start, len(messages)))]

    def _shorten(self, message: Message, old: bool) -> Message:
        if message.role == "tool":
            return replace(message, content=_cut(message.content, _STUB if old else self.newest))
        if not old:
            return message
        calls = [
            replace(call, arguments={name: _cut(value, _STUB) for name, value in call.arguments.items()})
            for call in message.tool_calls
        ]
        return replace(message, reasoning="", tool_calls=tuple(calls) if self.arguments else message.tool_calls)


def shortenings(messages: Sequence[Message], cuts: Sequence[int], last_step: int) -> list[Shortening]:
    """From the mildest to the harshest. `cuts` are the steps at which the old part may end."""
    ladder = [*map(Shortening, cuts), Shortening(last_step, True)]
    keep = max((len(message.content) for message in messages[last_step + 1 :]), default=0)
    while (keep := keep * 3 // 4) > _STUB:
        ladder.append(Shortening(last_step, True, keep))
    return [*ladder, Shortening(len(messages), True)]


def _cut(value: Any, keep: int | None) -> Any:
    if not isinstance(value, str) or keep is None or len(value) <= keep + 2 * len(_NOTE):
        return value
    return value[:keep] + _NOTE.format(len(value) - keep)
