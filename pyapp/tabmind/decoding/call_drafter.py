"""Guessing a tool call's markup: all of the call but the choice of tool and the values."""

from collections.abc import Sequence

from tabmind.decoding.cache import shared_length
from tabmind.decoding.constraints.schema import Schema, read_schema
from tabmind.decoding.drafters import Guess
from tabmind.messages import ToolCall
from tabmind.prompt.vocabulary import Vocabulary
from tabmind.protocol.dialects import Dialect, Parameters

_VALUE = 7305918264  # can be written as text and as a number, and is in no markup


class CallDrafter:
    """A constraint allows many spellings of a call, so it forces little. Models keep to their dialect's usual one."""

    def __init__(self, dialect: Dialect, tools: Parameters, vocabulary: Vocabulary) -> None:
        outlines = [_outline(dialect, name, read_schema(schema)) for name, schema in tools.items()]
        self._openings = {opening: rest for opening, *rest in outlines}
        self._tag, self._vocabulary = dialect.tag, vocabulary
        self._longest = max(len(markup) for outline in outlines for markup in outline)
        self._ahead: Sequence[str] = ()  # the open call's markup that is still to come
        self._tail = ""  # the last of what was written since the markup before

    def guess(self, token: int, limit: int) -> Guess | None:
        self._follow(self._vocabulary.decode([token]))
        if begun := _begun_opening(self._tail, self._tag):
            rests = [opening[len(begun) :] for opening in self._openings if opening.startswith(begun)]
            if rests:  # the two that sort furthest apart share no more than all do
                return self._guess([rests[0], min(rests), max(rests)], len(begun), limit)
        if not self._ahead:
            return None
        written = _overlap(self._tail, self._ahead[0])
        return self._guess([self._ahead[0][written:]], written, limit)

    def _follow(self, text: str) -> None:
        tail = self._tail + text
        if self._tag in tail and (opening := next((each for each in self._openings if each in tail), None)):
            tail, self._ahead = tail.partition(opening)[2], self._openings[opening]
        while self._ahead and self._ahead[0] in tail:
            tail, self._ahead = tail.partition(self._ahead[0])[2], self._ahead[1:]
        self._tail = tail[-self._longest :]

    def _guess(self, rests: list[str], written: int, limit: int) -> Guess | None:
        tokens, *others = (self._vocabulary.encode(rest, continuing=True)[:limit] for rest in rests)
        kinds = ["markup"] * len(tokens)
        if (shared := min((shared_length(tokens, other) for other in others), default=limit)) < len(tokens):
            kinds[shared] = "choice of tool"
        if written < 2:  # a lone quote or bracket is often just text
            kinds[:1] = ["start of markup" if written else "end of a value"]
        return Guess(tokens, kinds) if tokens else None


def _outline(dialect: Dialect, name: str, schema: Schema) -> list[str]:
    """The markup around the values of a call that has the required arguments."""
    arguments = {
        key: str(_VALUE) if "string" in rule.types else _VALUE
        for key, rule in schema.properties.items()
        if key in schema.required
    }
    return list(filter(None, dialect.write(ToolCall("", name, arguments), str).split(str(_VALUE))))


def _begun_opening(text: str, tag: str) -> str:
    start = text.rfind(tag)
    return text[start:] if start >= 0 else tag[: _overlap(text, tag)]


def _overlap(text: str, markup: str) -> int:
    """How much of the start of `markup` the text ends with."""
    at = text.find(markup[0], max(len(text) - len(markup), 0))
    while at >= 0 and not markup.startswith(text[at:]):
        at = text.find(markup[0], at + 1)
    return len(text) - at if at >= 0 else 0
