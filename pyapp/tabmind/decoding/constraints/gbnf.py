"""GBNF grammars as languages."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from typing import NoReturn

from tabmind.decoding.constraints.language import (
    ANY_CHARACTER,
    NOTHING,
    Deferred,
    Language,
    chain,
    characters,
    either,
    literal,
    repeat,
)
from tabmind.decoding.constraints.patterns import MAX_NESTING
from tabmind.errors import TabmindError

MAX_GRAMMAR_CHARACTERS = 50_000
MAX_RULES = 500

_WORD = re.compile(r'#.*|[\w-]+\s*::=|[\w-]+|"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|\{[\d\s,]*\}|\S')
_CHARACTER = r"\\x[0-9a-fA-F]{2}|\\u[0-9a-fA-F]{4}|\\U00(?:0[0-9a-fA-F]|10)[0-9a-fA-F]{4}|\\?[\s\S]"
_RANGE = re.compile(f"({_CHARACTER})(?:-({_CHARACTER}))?")
_COUNT = re.compile(r"\{\s*(\d{1,9})\s*(?:(,)\s*(\d{1,9})?\s*)?\}")
_SHORT_COUNTS = {"*": "{0,}", "+": "{1,}", "?": "{0,1}"}
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"} | {mark: mark for mark in "\\\"'[]-^/"}


@lru_cache(8)
def gbnf(source: str) -> Language:
    if len(source) > MAX_GRAMMAR_CHARACTERS:
        _refuse(f"it has more than {MAX_GRAMMAR_CHARACTERS:,} characters")
    words = _words_by_rule(source)
    _check_endings(words)
    bodies: dict[str, Language] = {}
    rules = {name: _Rule(partial(bodies.__getitem__, name), name) for name in words}
    bodies |= {name: _Reader(words[name], rules.__getitem__).rule() for name in words}
    for rule in rules.values():
        rule.after(0)  # finds left recursion
    return rules["root"]


def _refuse(reason: str) -> NoReturn:
    raise TabmindError(f"The grammar can't be used: {reason}.") from None


def _words_by_rule(source: str) -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    name = ""
    for word in _WORD.findall(source):
        if word.startswith("#"):
            continue
        if word.endswith("::="):
            name = word[:-3].strip()
            if name in rules:
                _refuse(f"the rule {name} is defined twice")
            rules[name] = []
        elif name:
            rules[name].append(word)
        else:
            _refuse(f"it must start with a rule, such as root ::= ..., not with {word[:40]}")
    if "root" not in rules or len(rules) > MAX_RULES:
        _refuse(f"it must have a rule named root, and at most {MAX_RULES} rules")
    return rules


def _check_endings(words: dict[str, list[str]]) -> None:
    users: dict[str, list[str]] = {name: [] for name in words}
    for name, body in words.items():
        for used in users.keys() & body:
            users[used].append(name)
    stand_ins = dict.fromkeys(words, NOTHING)
    waiting = dict.fromkeys(words)
    while waiting:
        name, _ = waiting.popitem()
        if stand_ins[name] is NOTHING and _Reader(words[name], stand_ins.__getitem__).rule() is not NOTHING:
            stand_ins[name] = ANY_CHARACTER
            waiting |= dict.fromkeys(users[name])
    if endless := [name for name in words if stand_ins[name] is NOTHING]:
        _refuse(f"no text can end the rule {endless[0]}")


class _Rule(Deferred):
    def __init__(self, build: Callable[[], Language], name: str) -> None:
        super().__init__(build)
        self._name, self._entered = name, False

    def _complete(self) -> bool:
        return self._start()[0]

    def _cuts(self) -> tuple[int, ...]:
        return self._start()[1]

    def _start(self) -> tuple[bool, tuple[int, ...]]:
        if self._entered:
            _refuse(f"the rule {self._name} is left-recursive. Write its repetition with * or +")
        self._entered = True
        start = self.body.complete, self.body.cuts
        self._entered = False
        return start


class _Reader:
    def __init__(self, words: list[str], rule_named: Callable[[str], Language]) -> None:
        self._words, self._rule_named = ["", *reversed(words)], rule_named

    def rule(self) -> Language:
        return self._choice("", 0)

    def _choice(self, closing: str, depth: int) -> Language:
        if depth > MAX_NESTING:
            _refuse(f"it nests more than {MAX_NESTING} deep")
        options: list[list[Language]] = [[]]
        while (word := self._words.pop()) != closing:
            if word == "|":
                options.append([])
            elif options[-1] and (count := _COUNT.fullmatch(_SHORT_COUNTS.get(word, word))):
                least, comma, most = count.groups()
                options[-1][-1] = repeat(
                    options[-1][-1], int(least), int(most) if most else None if comma else int(least)
                )
            else:
                options[-1].append(self._choice(")", depth + 1) if word == "(" else self._atom(word))
        return either(*(chain(*option) for option in options))

    def _atom(self, word: str) -> Language:
        if word == ".":
            return ANY_CHARACTER
        if word.startswith('"') and len(word) > 1:
            return literal("".join(map(_unescape, re.findall(_CHARACTER, word[1:-1]))))
        if word.startswith("[") and len(word) > 1:
            ranges = _RANGE.findall(word[1:-1].removeprefix("^"))
            spans = [(ord(_unescape(first)), ord(_unescape(last or first)) + 1) for first, last in ranges]
            return characters(spans, negated=word.startswith("[^"))
        try:
            return self._rule_named(word)
        except KeyError:
            _refuse(f"{word[:40]} is neither a rule nor in its place" if word else "a parenthesis is not closed")


def _unescape(written: str) -> str:
    if len(written) != 2:
        return chr(int(written[2:], 16)) if len(written) > 2 else written
    return _ESCAPES.get(written[1]) or _refuse(f"{written} is not an escape")
