"""How JSON spells strings and numbers. Space and digits are bounded, so that a model can't run on in them."""

import json
import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any

from tabmind.decoding.constraints.language import (
    ANY_CHARACTER,
    EMPTY,
    Deferred,
    Language,
    Repeat,
    Span,
    chain,
    characters,
    either,
    literal,
    optional,
    repeat,
    shared,
)
from tabmind.decoding.constraints.patterns import regex

SPACE = regex(r" ?|\n[ \t]{0,32}")
COMMA, COLON = chain(",", SPACE), regex(" ?: ?")

_WHOLE_DIGITS = 19
_EXACT_DIGITS = 15  # a float keeps this many, so rounding can't carry a number over its bound
_INTEGER = rf"0|-?[1-9]\d{{0,{_WHOLE_DIGITS - 1}}}"
_NUMBER = rf"({_INTEGER}|-0)(\.\d{{1,17}})?([eE][+-]?\d\d?)?"
_UNESCAPED = ((0x20, 0x22), (0x23, 0x5C), (0x5D, 0x110000))
_ESCAPED = (*range(0x20), 0x22, 0x5C)
_ANY_ESCAPE = r'\\(["\\/bfnrt]|u([0-9a-cA-CefEF]H|[dD][0-7]|[dD][89abAB]HH\\u[dD][c-fC-F])HH)'.replace(
    "H", "[0-9a-fA-F]"
)


def constant(value: Any) -> Language:
    spellings = (json.dumps(value, ensure_ascii=False, separators=marks) for marks in (None, (",", ":")))
    return either(*map(literal, spellings))


def quoted(text: Language) -> Language:
    """The JSON strings whose values are in `text`."""
    return chain('"', _escaped(text), '"')


def _escaped(text: Language) -> Language:
    if isinstance(text, Repeat) and text.item is ANY_CHARACTER:
        return repeat(either(characters(_UNESCAPED), regex(_ANY_ESCAPE)), text.least, text.most)
    if not text.complete and not any(text.branches()):
        return either()

    def build() -> Language:
        spans: dict[Language, list[Span]] = {}
        for span, rest in text.branches():
            spans.setdefault(rest, []).append(span)
        options = [chain(_one_of(tuple(group)), _escaped(rest)) for rest, group in spans.items()]
        return either(*options, *[EMPTY] * text.complete)

    return shared((_escaped, id(text)), Deferred, build)


@lru_cache(256)
def _one_of(spans: tuple[Span, ...]) -> Language:
    plain = characters((max(first, low), min(end, high)) for first, end in spans for low, high in _UNESCAPED)
    escaped = [code for first, end in spans for code in _ESCAPED if first <= code < end]
    return either(plain, *(literal(json.dumps(chr(code))[1:-1]) for code in escaped))


def number(bounds: Sequence[tuple[str, Fraction]], *, whole: bool) -> Language:
    """`bounds` pairs JSON Schema's keywords with their values."""
    if not bounds:
        return regex(_INTEGER if whole else _NUMBER)
    options = []
    for length in range(1, max(_WHOLE_DIGITS, *(min(len(str(abs(int(limit)))) + 1, 40) for _, limit in bounds)) + 1):
        decimals = 0 if whole else max(_EXACT_DIGITS - length, 0)
        width = length + decimals
        smallest, largest = 10 ** (width - 1) if length > 1 else 0, 10**width - 1
        low, high = -largest, largest  # in units of the last decimal
        for keyword, limit in bounds:
            scaled, exclusive = limit * 10**decimals, keyword.startswith("exclusive")
            if keyword.endswith("inimum"):
                low = max(low, math.floor(scaled) + 1 if exclusive else math.ceil(scaled))
            else:
                high = min(high, math.ceil(scaled) - 1 if exclusive else math.floor(scaled))
        for sign, first, last in (("", max(low, smallest), high), ("-", max(-high, smallest, 1), -low)):
            if first <= last:
                options.append(chain(sign, _digits(f"{first:0{width}}", f"{last:0{width}}", length)))
    return either(*options)


@lru_cache(1024)
def _digits(low: str, high: str, whole: int) -> Language:
    """Numbers from `low` to `high`, which are equally long, with the point after `whole` digits."""
    if not low:
        return EMPTY

    def starting(first: int, last: int, rest_low: str, rest_high: str) -> Language:
        return chain(characters([(first, last + 1)]), Deferred(lambda: _digits(rest_low, rest_high, whole - 1)))

    first, last, zeros, nines = ord(low[0]), ord(high[0]), "0" * len(low[1:]), "9" * len(low[1:])
    if first == last or (low[1:], high[1:]) == (zeros, nines):
        digits = starting(first, last, low[1:], high[1:])
    else:
        middle = starting(first + 1, last - 1, zeros, nines)
        digits = either(starting(first, first, low[1:], nines), middle, starting(last, last, zeros, high[1:]))
    digits = chain("." if whole == 0 else "", digits)
    return optional(digits) if whole <= 0 and not int(low) else digits
