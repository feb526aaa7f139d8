"""Texts that must meet several rules at once, such as a pattern and a length, with no way into a dead end."""

from collections import deque
from dataclasses import dataclass
from functools import reduce
from weakref import WeakKeyDictionary

from tabmind.decoding.constraints.language import ANY_TEXT, NOTHING, Language, shared, without

# A search that gets this far without an answer takes the text to be possible.
_MAX_SEARCHED = 1000

_possible: WeakKeyDictionary[Language, bool] = WeakKeyDictionary()


@dataclass(eq=False, repr=False)
class _Pruned(Language):
    inner: Language

    def _complete(self) -> bool:
        return self.inner.complete

    def _cuts(self) -> tuple[int, ...]:
        return self.inner.cuts

    def _derive(self, code: int) -> Language:
        return pruned(self.inner.after(code))


def pruned(language: Language) -> Language:
    if language is NOTHING or language is ANY_TEXT:
        return language
    return shared((_Pruned, id(language)), _Pruned, language) if _can_end(language) else NOTHING


def all_of(*languages: Language) -> Language:
    rules = [language for language in languages if language is not ANY_TEXT]
    if len(rules) < 2:
        return rules[0] if rules else ANY_TEXT
    return pruned(reduce(lambda kept, rule: without(kept, without(ANY_TEXT, rule)), rules))


def _can_end(start: Language) -> bool:
    came_from: dict[Language, Language | None] = {start: None}
    waiting = deque([start])
    while waiting and len(came_from) < _MAX_SEARCHED:
        here = waiting.popleft()
        known = here.complete or _possible.get(here)
        if known:
            step: Language | None = here
            while step:
                _possible[step], step = True, came_from[step]
            return True
        if known is None:
            for _, rest in here.branches():
                if rest not in came_from:
                    came_from[rest] = here
                    waiting.append(rest)
    _possible.update(dict.fromkeys(came_from, bool(waiting)))
    return bool(waiting)
