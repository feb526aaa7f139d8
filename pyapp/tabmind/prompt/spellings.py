"""The tokens that the model chose for its recent replies, which are the ones in the KV cache.

Writing a reply out again can give others: the same text has many spellings, and so has the same call.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass

from tabmind.messages import Message, ToolCall

_REMEMBERED_TOKENS = 500_000


@dataclass(frozen=True)
class Spelling:
    ids: list[int]  # from where the template opened or skipped the thought, if it did
    has_thought: bool  # even an empty one
    calls: tuple[ToolCall, ...]


class Spellings:
    def __init__(self) -> None:
        self._known: OrderedDict[Hashable, Spelling] = OrderedDict()
        self._tokens = 0

    def keep(self, previous: Message, reply: Message, spelling: Spelling) -> None:
        key = _key(previous, reply)
        if replaced := self._known.pop(key, None):
            self._tokens -= len(replaced.ids)
        self._known[key] = spelling
        self._tokens += len(spelling.ids)
        while self._tokens > _REMEMBERED_TOKENS:
            self._tokens -= len(self._known.popitem(last=False)[1].ids)

    def find(self, previous: Message, reply: Message) -> Spelling | None:
        spelling = self._known.get(_key(previous, reply))
        return spelling if spelling and spelling.calls == tuple(reply.tool_calls) else None


def lasting_key(previous: Message, reply: Message) -> str:
    return hashlib.sha256(ascii((previous.tool_call_id or previous.content, reply)).encode()).hexdigest()[:32]


def _key(previous: Message, reply: Message) -> Hashable:
    answered = previous.tool_call_id or previous.content
    return hash(answered), reply.role, reply.content, reply.reasoning, *(call.id for call in reply.tool_calls)
