"""The JSON texts that a schema allows."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, lru_cache
from itertools import combinations
from typing import Any

from tabmind.decoding.constraints.intersection import all_of
from tabmind.decoding.constraints.json_text import COLON, COMMA, SPACE, constant, number, quoted
from tabmind.decoding.constraints.language import (
    ANY_CHARACTER,
    ANY_TEXT,
    EMPTY,
    NOTHING,
    Deferred,
    Language,
    chain,
    either,
    literal,
    optional,
    repeat,
    without,
)
from tabmind.decoding.constraints.schema import TYPES, Schema, read_schema, refuse
from tabmind.decoding.constraints.validation import fits, kind_of

MAX_CASES = 5000
_MAX_DEPTH = 64

Schemas = tuple[Schema, ...]  # which a value must all fit
# From a name, or the language of the names not listed, and the schemas of its value.
WriteMember = Callable[[str | Language, Schemas], Language]


def check_schema(schema: Mapping[str, Any] | bool) -> None:
    """Refuse, by name, whatever in `schema` can't be enforced."""
    json_language(read_schema(schema))


@lru_cache(64)
def json_language(schema: Schema) -> Language:
    return build_language(lambda values: values.json((schema,)))


def build_language(build: Callable[["Values"], Language]) -> Language:
    """A schema that holds itself counts as impossible until a round of building finds a value for it."""
    possible: set[Schemas] = {()}
    while True:
        values = Values(possible)
        language = build(values)
        found = {schemas for schemas in values.doubted if values.built[schemas] is not NOTHING}
        if not found:
            return refuse("no value fits it") if language is NOTHING else language
        possible |= found


class Values:
    def __init__(self, possible: set[Schemas]) -> None:
        self._possible = possible
        self.built: dict[Schemas, Language] = {}
        self.doubted: set[Schemas] = set()
        self._open: set[Schemas] = set()
        self._cases = 0

    def json(self, schemas: Schemas) -> Language:
        if schemas in self._open:
            if schemas in self._possible:
                return Deferred(lambda: self.built[schemas])
            self.doubted.add(schemas)
            return NOTHING
        if schemas not in self.built:
            if len(self._open) == _MAX_DEPTH:
                refuse(f"$ref nests values more than {_MAX_DEPTH} deep")
            self._open.add(schemas)
            self.built[schemas] = either(*[self.of_case(case) for case in self.cases(schemas)])
            self._open.remove(schemas)
        return self.built[schemas]

    def cases(self, schemas: Schemas) -> Iterator[Schemas]:
        """For each way through anyOf and oneOf, all the schemas that then apply."""
        ways: list[tuple[Schemas, Schemas]] = [((), schemas)]
        while ways:
            self._cases += 1
            if self._cases > MAX_CASES:
                refuse(f"anyOf, oneOf and allOf combine into more than {MAX_CASES:,} cases")
            taken, waiting = ways.pop()
            waiting = tuple(schema for schema in waiting if schema not in taken)
            if not waiting:
                yield taken
                continue
            schema = waiting[0]
            for pair in combinations(schema.choices.get("oneOf", ()), 2):
                if self.json((*pair, *_types_only(schema.types))) is not NOTHING:
                    refuse("a value can fit two alternatives of oneOf. Use anyOf")
            rests = [(*waiting[1:], *schema.all_of)]
            for options in schema.choices.values():
                rests = [(*rest, option) for rest in rests for option in options]
            ways += [((*taken, schema), rest) for rest in rests]

    def of_case(self, case: Schemas, kinds: frozenset[str] = TYPES) -> Language:
        kinds = kinds.intersection(*(schema.types for schema in case))
        if (listed := constants(case)) is not None:
            return either(*(constant(value) for value in listed if kind_of(value) in kinds))
        bounds = [bound for schema in case for bound in schema.bounds]
        builders: dict[str, Callable[[], Language]] = {
            "null": lambda: literal("null"),
            "boolean": lambda: either(literal("true"), literal("false")),
            "integer": lambda: number(bounds, whole="number" not in kinds),
            "string": lambda: quoted(strings(case)),
            "array": lambda: self._array(case),
            "object": lambda: chain("{", SPACE, members(case, self._member, COMMA, SPACE), "}"),
        }
        return either(*[build() for kind, build in builders.items() if kind in kinds])

    def _member(self, name: str | Language, schemas: Schemas) -> Language:
        return chain(constant(name) if isinstance(name, str) else quoted(name), COLON, self.json(schemas))

    def _array(self, case: Schemas) -> Language:
        least, most = _range((schema.min_items, schema.max_items) for schema in case)
        if most is not None and most < least:
            return NOTHING
        fixed = max([1, *(len(schema.prefix_items) for schema in case)])
        fixed = fixed if most is None else min(fixed, most)

        def item(index: int) -> Language:
            return chain(COMMA if index else EMPTY, self.json(_stated(schema.item(index) for schema in case)))

        rest = chain(repeat(item(fixed), max(least - fixed, 0), most and most - fixed), SPACE)
        for index in reversed(range(fixed)):
            ending = NOTHING if index < least else SPACE if index else EMPTY
            rest = either(chain(item(index), rest), ending)
        return chain("[", SPACE, rest, "]")


def constants(case: Schemas) -> list[Any] | None:
    """All the values, if enum or const lists them."""
    lister = next((schema for schema in case if schema.enums), None)
    if lister is None:
        return None
    # A value is in its own list, and looking for it there would take quadratic time.
    others = [replace(lister, enums=lister.enums[1:]), *(part for part in case if part is not lister)]
    return [value for value in lister.enums[0] if all(fits(schema, value) for schema in others)]


def strings(case: Schemas) -> Language:
    """The strings themselves, without quotes or escapes."""
    if any("string" not in schema.types for schema in case):
        return NOTHING
    if (listed := constants(case)) is not None:
        return either(*(literal(value) for value in listed if isinstance(value, str)))
    length = repeat(ANY_CHARACTER, *_range((schema.min_length, schema.max_length) for schema in case))
    return all_of(length, *(pattern for schema in case for pattern in schema.patterns.values()))


def members(case: Schemas, write: WriteMember, between: Language, closing: Language) -> Language:
    """An object's members in any order. If it lists properties, others come only by additionalProperties."""
    required = {name for schema in case for name in schema.required}
    names = required.union(*(schema.properties for schema in case))
    listed = {name: write(name, _stated(schema.member(name) for schema in case)) for name in names}
    if any(listed[name] is NOTHING for name in required):
        return NOTHING
    additional = _stated(schema.additional for schema in case)
    other = NOTHING
    if additional or not any(schema.properties for schema in case):
        other = write(without(ANY_TEXT, either(*map(literal, names))), additional)

    @cache
    def next_of(left: frozenset[str]) -> Language:
        def then(rest: frozenset[str]) -> Language:
            return Deferred(lambda: either(chain(between, next_of(rest)), NOTHING if rest & required else closing))

        return either(chain(other, then(left)), *(chain(listed[name], then(left - {name})) for name in left))

    first = next_of(frozenset(name for name in names if listed[name] is not NOTHING))
    return first if required else optional(first)


def _stated(schemas: Iterable[Schema | None]) -> Schemas:
    return tuple(dict.fromkeys(filter(None, schemas)))


@cache
def _types_only(types: frozenset[str]) -> Schemas:
    return (Schema(types),)


def _range(ranges: Iterable[tuple[int, int | None]]) -> tuple[int, int | None]:
    pairs = list(ranges)
    least = max((least for least, _ in pairs), default=0)
    return least, min((most for _, most in pairs if most is not None), default=None)
