"""Checking a value against a schema, with a message that tells a model what to change."""

import json
import math
import operator
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from tabmind.decoding.constraints.schema import Schema, read_schema
from tabmind.errors import TabmindError

_MAX_DEPTH = 100
_KINDS = {type(None): "null", bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
_BOUNDS = {
    "minimum": (operator.ge, "at least"),
    "exclusiveMinimum": (operator.gt, "more than"),
    "maximum": (operator.le, "at most"),
    "exclusiveMaximum": (operator.lt, "less than"),
}


def validate(schema: Mapping[str, Any] | bool, value: Any) -> None:
    if problem := _Validation().problem(read_schema(schema), value, ""):
        raise TabmindError(f"{problem[:1000]}.")


def fits(schema: Schema, value: Any) -> bool:
    return _Validation().problem(schema, value, "") is None


def kind_of(value: Any) -> str | None:
    if isinstance(value, float) and math.isfinite(value):
        return "integer" if value.is_integer() else "number"
    return _KINDS.get(type(value))


def _equal(one: Any, other: Any) -> bool:
    if kind_of(one) != kind_of(other):  # to Python, True is 1
        return False
    if isinstance(one, list):
        return len(one) == len(other) and all(map(_equal, one, other))
    if isinstance(one, dict):
        return one.keys() == other.keys() and all(_equal(one[key], other[key]) for key in one)
    return bool(one == other)


def _shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= 60 else text[:60] + "..."


def _size_rules(size: int, least: int, most: int | None, unit: str) -> Iterator[str]:
    if size < least:
        yield f"have at least {least} {unit}, not {size}"
    if most is not None and size > most:
        yield f"have at most {most} {unit}, not {size}"


def _broken_rules(schema: Schema, value: Any) -> Iterator[str]:
    """What the value itself must do and doesn't, whatever it holds."""
    if kind_of(value) not in schema.types:
        names = schema.types - {"integer"} if "number" in schema.types else schema.types
        yield f"be of type {' or '.join(sorted(names))}, not {_shown(value)}" if names else "be left out"
    for allowed in schema.enums:
        if not any(_equal(value, option) for option in allowed):
            yield f"be one of {', '.join(map(_shown, allowed[:20]))}, not {_shown(value)}"
    if kind_of(value) in {"integer", "number"}:
        for keyword, limit in schema.bounds:
            holds, words = _BOUNDS[keyword]
            if not holds(Fraction(str(value)), limit):
                yield f"be {words} {limit if limit.denominator == 1 else float(limit)}, not {value}"
    elif isinstance(value, str):
        yield from _size_rules(len(value), schema.min_length, schema.max_length, "characters")
        yield from (f"match {name}" for name, pattern in schema.patterns.items() if not pattern.matches(value))
    elif isinstance(value, list):
        yield from _size_rules(len(value), schema.min_items, schema.max_items, "items")
    elif isinstance(value, dict):
        yield from (f"have the property {_shown(name)}" for name in schema.required if name not in value)
        if schema.additional and not schema.additional.types:
            known = ", ".join(schema.properties) or "none"
            yield from (f"not have {_shown(name)} (known: {known})" for name in value if name not in schema.properties)


class _Validation:
    def __init__(self) -> None:
        # Alternatives that share a part would otherwise check it again at every level.
        self._found: dict[tuple[Schema, int, str], str | None] = {}
        self._depth = 0

    def problem(self, schema: Schema | None, value: Any, path: str) -> str | None:
        if schema is None:
            return None
        key = schema, id(value), path
        if key not in self._found:
            self._depth += 1
            if self._depth > _MAX_DEPTH:
                raise TabmindError("The value nests too deep to be checked. Make it flatter.")
            self._found[key] = next(filter(None, self._problems(schema, value, path)), None)
            self._depth -= 1
        return self._found[key]

    def _problems(self, schema: Schema, value: Any, path: str) -> Iterator[str | None]:
        subject = path or "The value"
        yield from (f"{subject} must {rule}" for rule in _broken_rules(schema, value))
        if isinstance(value, list):
            for index, item in enumerate(value):
                yield self.problem(schema.item(index), item, f"{path}[{index}]")
        elif isinstance(value, dict):
            for name, member in value.items():
                yield self.problem(schema.member(name), member, f"{path}.{name}" if path else name)
        for part in schema.all_of:
            yield self.problem(part, value, path)
        for keyword, options in schema.choices.items():
            problems = [self.problem(option, value, path) for option in options]
            if all(problems):
                yield ", or ".join(dict.fromkeys(filter(None, problems)))[:1000]
            elif keyword == "oneOf" and problems.count(None) > 1:
                yield f"{subject} must fit just one of its alternatives"
