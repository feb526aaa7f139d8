"""Sets of texts, matched by derivatives: `language.after(character)` is the set of what may follow it.

Equal languages are one object and derivatives are kept, so matching builds just the automaton that a text needs.
Build them with the functions at the end, which reduce an empty set to `NOTHING`.
"""

import sys
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from weakref import WeakValueDictionary

from tabmind.decoding.constraints.stack import nested, release

END = 0x110000  # one past the last code point

Span = tuple[int, int]  # code points from the first up to, but without, the second


@dataclass(eq=False, repr=False)
class Language:
    _after: dict[int, "Language"] = field(default_factory=dict, init=False)

    def __del__(self, exiting: Callable[[], bool] = sys.is_finalizing) -> None:
        if not exiting():  # then the module's names are gone
            release(vars(self))

    @cached_property
    def complete(self) -> bool:
        """Whether the text may end here."""
        return nested(self._complete)

    @cached_property
    def cuts(self) -> tuple[int, ...]:
        """The code points at which `after` may change."""
        return nested(self._cuts)

    def after(self, code: int) -> "Language":
        index = bisect_right(self.cuts, code)
        rest = self._after.get(index)
        if rest is None:
            rest = self._after[index] = nested(self._derive, code)
        return rest

    def branches(self) -> Iterator[tuple[Span, "Language"]]:
        for first, end in pairwise((0, *self.cuts, END)):
            if first < end and (rest := self.after(first)) is not NOTHING:
                yield (first, end), rest

    def matches(self, text: str) -> bool:
        rest = self
        for character in text:
            rest = rest.after(ord(character))
        return rest.complete

    def _complete(self) -> bool:
        return self is EMPTY

    def _cuts(self) -> tuple[int, ...]:
        return ()

    def _derive(self, code: int) -> "Language":
        return NOTHING


NOTHING, EMPTY = Language(), Language()


def _cuts_of(languages: Iterable[Language]) -> tuple[int, ...]:
    return tuple(sorted({cut for language in languages for cut in language.cuts}))


@dataclass(eq=False, repr=False)
class Characters(Language):
    edges: tuple[int, ...]

    def _cuts(self) -> tuple[int, ...]:
        return self.edges

    def _derive(self, code: int) -> Language:
        return EMPTY if bisect_right(self.edges, code) % 2 else NOTHING


@dataclass(eq=False, repr=False)
class _Literal(Language):
    text: str

    def _cuts(self) -> tuple[int, ...]:
        return ord(self.text[0]), ord(self.text[0]) + 1

    def _derive(self, code: int) -> Language:
        return literal(self.text[1:]) if code == ord(self.text[0]) else NOTHING


@dataclass(eq=False, repr=False)
class _Chain(Language):
    head: Language
    tail: Language

    def _complete(self) -> bool:
        return self.head.complete and self.tail.complete

    def _cuts(self) -> tuple[int, ...]:
        return _cuts_of((self.head, self.tail)) if self.head.complete else self.head.cuts

    def _derive(self, code: int) -> Language:
        rest = _link(self.head.after(code), self.tail)
        return either(rest, self.tail.after(code)) if self.head.complete else rest


@dataclass(eq=False, repr=False)
class _Choice(Language):
    options: frozenset[Language]

    def _complete(self) -> bool:
        return any(option.complete for option in self.options)

    def _cuts(self) -> tuple[int, ...]:
        return _cuts_of(self.options)

    def _derive(self, code: int) -> Language:
        return either(*[option.after(code) for option in self.options])


@dataclass(eq=False, repr=False)
class Repeat(Language):
    item: Language
    least: int
    most: int | None

    def _complete(self) -> bool:
        return not self.least or self.item.complete

    def _cuts(self) -> tuple[int, ...]:
        return self.item.cuts

    def _derive(self, code: int) -> Language:
        return _link(self.item.after(code), repeat(self.item, max(self.least - 1, 0), self.most and self.most - 1))


@dataclass(eq=False, repr=False)
class _Difference(Language):
    kept: Language
    removed: Language

    def _complete(self) -> bool:
        return self.kept.complete and not self.removed.complete

    def _cuts(self) -> tuple[int, ...]:
        return _cuts_of((self.kept, self.removed))

    def _derive(self, code: int) -> Language:
        return without(self.kept.after(code), self.removed.after(code))


@dataclass(eq=False, repr=False)
class Deferred(Language):
    """A language that is built when a text reaches it, so it may hold itself. It must not be empty."""

    build: Callable[[], Language]

    @cached_property
    def body(self) -> Language:
        return self.build()

    def _complete(self) -> bool:
        return self.body.complete

    def _cuts(self) -> tuple[int, ...]:
        return self.body.cuts

    def _derive(self, code: int) -> Language:
        return self.body.after(code)


# Keys name the parts by id: a part may lead back to the whole, which a key that held it would keep alive for ever.
_known: WeakValueDictionary[object, Language] = WeakValueDictionary()


def shared(key: object, make: Callable[..., Language], *parts: object) -> Language:
    return _known.get(key) or _known.setdefault(key, make(*parts))


def characters(spans: Iterable[Span], *, negated: bool = False) -> Language:
    edges: list[int] = []
    for first, end in sorted(spans):
        if edges and first <= edges[-1]:
            edges[-1] = max(edges[-1], end)
        elif first < end:
            edges += first, end
    key = tuple(sorted({*edges} ^ {0, END}) if negated else edges)
    return shared(key, Characters, key) if key else NOTHING


def literal(text: str) -> Language:
    return shared(text, _Literal, text) if text else EMPTY


def _link(head: Language, tail: Language) -> Language:
    if head is NOTHING or tail is NOTHING:
        return NOTHING
    if tail is EMPTY:
        return head
    # Chains lean to the right, so the depth of a nested text costs no recursion.
    heads = []
    while isinstance(head, _Chain):
        heads.append(head.head)
        head = head.tail
    for item in (head, *reversed(heads)):
        if item is not EMPTY:
            tail = shared((_Chain, id(item), id(tail)), _Chain, item, tail)
    return tail


def chain(*parts: Language | str) -> Language:
    whole = EMPTY
    for part in reversed(parts):
        whole = _link(literal(part) if isinstance(part, str) else part, whole)
    return whole


def either(*options: Language) -> Language:
    flat: set[Language] = set()
    for option in options:
        if isinstance(option, _Choice):
            flat |= option.options
        elif option is not NOTHING:
            flat.add(option)
    if len(flat) < 2:
        return flat.pop() if flat else NOTHING
    return ANY_TEXT if ANY_TEXT in flat else shared(frozenset(map(id, flat)), _Choice, frozenset(flat))


def repeat(item: Language, least: int = 0, most: int | None = None) -> Language:
    if (most is not None and most < least) or (item is NOTHING and least):
        return NOTHING
    if most == 0 or item is EMPTY or item is NOTHING:
        return EMPTY
    return shared((Repeat, id(item), least, most), Repeat, item, least, most)


def optional(*parts: Language | str) -> Language:
    return either(EMPTY, chain(*parts))


def without(kept: Language, removed: Language) -> Language:
    """This alone may be empty and yet not `NOTHING`. `intersection.pruned` finds out."""
    if kept is NOTHING or removed is ANY_TEXT:
        return NOTHING
    return kept if removed is NOTHING else shared((_Difference, id(kept), id(removed)), _Difference, kept, removed)


def containing(*parts: Language | str) -> Language:
    return chain(ANY_TEXT, *parts, ANY_TEXT)


ANY_CHARACTER = characters([(0, END)])
ANY_TEXT = repeat(ANY_CHARACTER)
