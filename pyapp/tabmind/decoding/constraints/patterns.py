"""Regular expressions as languages. Python reads their syntax; their classes mean what JSON Schema says."""

import re
from collections.abc import Sequence
from functools import lru_cache
from importlib import import_module
from typing import Any

from tabmind.decoding.constraints.language import (
    ANY_TEXT,
    EMPTY,
    Language,
    Span,
    chain,
    characters,
    either,
    repeat,
)
from tabmind.errors import TabmindError

MAX_PATTERN_CHARACTERS = 4000
MAX_NESTING = 32

_parse = import_module("re._parser").parse
_Item = tuple[Any, Any]


def _each(text: str) -> list[Span]:
    return [(ord(character), ord(character) + 1) for character in text]


_CLASSES = {
    "DIGIT": [(0x30, 0x3A)],
    "WORD": [(0x30, 0x3A), (0x41, 0x5B), (0x61, 0x7B), *_each("_")],
    "SPACE": [(0x09, 0x0E), (0x2000, 0x200B), *_each(" \xa0\u1680\u2028\u2029\u202f\u205f\u3000")],
}
_UNENFORCEABLE = {
    "ASSERT": "a lookahead or lookbehind",
    "ASSERT_NOT": "a lookahead or lookbehind",
    "AT": "a word boundary, or an anchor inside the pattern",
    "GROUPREF": "a backreference",
    "SUBPATTERN": "a flag",
}


@lru_cache(128)
def regex(pattern: str, *, anywhere: bool = False) -> Language:
    """The texts that match as a whole, or with `anywhere` those that hold a match."""
    if len(pattern) > MAX_PATTERN_CHARACTERS:
        raise TabmindError(f"A pattern may have at most {MAX_PATTERN_CHARACTERS:,} characters.")
    margin = ANY_TEXT if anywhere else EMPTY
    try:
        items = _parse(pattern)
        if items.state.flags & ~(re.UNICODE | re.ASCII | re.VERBOSE):
            raise re.error("it has a flag")
        return _sequence(items, margin, margin, 0)
    except (re.error, OverflowError, RecursionError) as error:
        raise TabmindError(f"The pattern {pattern[:80]!r} can't be enforced: {error}.") from None


def _sequence(parsed: Sequence[_Item], before: Language | None, after: Language | None, depth: int) -> Language:
    """`before` and `after` are what may surround the match, or None away from its edges, where no anchor can be."""
    if depth > MAX_NESTING:
        raise re.error(f"it nests more than {MAX_NESTING} deep")
    items = list(parsed)
    while before and items and items[0][0].name == "AT" and "BEGINNING" in items[0][1].name:
        items, before = items[1:], EMPTY
    while after and items and items[-1][0].name == "AT" and "END" in items[-1][1].name:
        items, after = items[:-1], EMPTY
    if not items:
        return chain(before or EMPTY, after or EMPTY)
    last = len(items) - 1
    return chain(
        *(_item(item, None if at else before, after if at == last else None, depth) for at, item in enumerate(items))
    )


def _item(item: _Item, before: Language | None, after: Language | None, depth: int) -> Language:
    kind, value = item[0].name, item[1]
    if kind == "BRANCH":
        return either(*(_sequence(option, before, after, depth + 1) for option in value[1]))
    if kind == "SUBPATTERN" and not value[1] and not value[2]:
        return _sequence(value[3], before, after, depth + 1)
    if kind in {"MAX_REPEAT", "MIN_REPEAT"}:
        least, most, body = value
        unbounded = hasattr(most, "name")
        core = repeat(_sequence(body, None, None, depth + 1), least, None if unbounded else most)
    elif kind in {"LITERAL", "NOT_LITERAL"}:
        core = characters([(value, value + 1)], negated=kind == "NOT_LITERAL")
    elif kind == "ANY":
        core = characters(_each("\n\r\u2028\u2029"), negated=True)
    elif kind == "IN":
        core = characters([span for member in value for span in _spans(member)], negated=value[0][0].name == "NEGATE")
    else:
        raise re.error(f"it has {_UNENFORCEABLE.get(kind, kind.lower().replace('_', ' '))}")
    return chain(before or EMPTY, core, after or EMPTY)


def _spans(member: _Item) -> list[Span]:
    kind, value = member[0].name, member[1]
    if kind == "CATEGORY":
        members = characters(_CLASSES[value.name.rpartition("_")[2]], negated="NOT" in value.name)
        return [span for span, _ in members.branches()]
    if kind == "RANGE":
        return [(value[0], value[1] + 1)]
    return [(value, value + 1)] if kind == "LITERAL" else []
