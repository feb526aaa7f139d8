"""Reading a call's arguments, which may be plain text that only a schema gives a type."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from itertools import accumulate
from typing import Any

from tabmind.decoding.constraints.schema import Schema, read_schema
from tabmind.decoding.constraints.validation import fits, kind_of

# Both of Python's parsers recurse, and have little stack in Pyodide.
_LONGEST_PYTHON = 500
_DEEPEST_JSON = 100
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"?|([\[\]{}])', re.DOTALL)


def read_json(text: str) -> Any:
    """Raises ValueError, also for what JavaScript could not read back, such as NaN."""
    depths = accumulate(1 if found[1] in "[{" else -1 for found in _STRING_OR_BRACKET.finditer(text) if found[1])
    if any(depth > _DEEPEST_JSON for depth in depths):
        raise ValueError("it nests too deep")
    return _as_json_value(json.loads(text, strict=False))


def _as_json_value(value: Any) -> Any:
    return json.loads(json.dumps(value, allow_nan=False))


def typed_argument(parameters: Mapping[str, Any], name: str, text: str, *, prefer_text: bool) -> Any:
    schema = _member(read_schema(parameters, strict=False), name)
    if schema is None:
        return text
    kinds = _kinds(schema)
    if kinds == {"string"}:
        return text
    decoded = _decoded(text, lenient="string" not in kinds and len(text) <= _LONGEST_PYTHON)
    readings = [text, *decoded] if prefer_text else [*decoded, text]
    # One of the right type that breaks another rule makes for the more helpful complaint.
    typed = [reading for reading in readings if kind_of(reading) in kinds]
    return next((reading for reading in typed if fits(schema, reading)), typed[0] if typed else text)


def _decoded(text: str, *, lenient: bool) -> list[Any]:
    """What `text` stands for, if that is no string. Some templates teach a model Python's `True` and `['a']`."""
    for decode in (read_json, ast.literal_eval) if lenient else (read_json,):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            value = _as_json_value(decode(text.strip()))
            return [] if isinstance(value, str) else [value]
    return []


@lru_cache(4096)  # as references can lead to one schema by very many ways
def _member(schema: Schema, name: str) -> Schema | None:
    parts = [part for part in (schema.member(name), *(_member(part, name) for part in schema.all_of)) if part]
    for options in schema.choices.values():
        if stated := [member for option in options if (member := _member(option, name)) and member.types]:
            parts.append(Schema(choices={"anyOf": stated}))
    return Schema(all_of=parts) if parts else None


@lru_cache(4096)
def _kinds(schema: Schema) -> frozenset[str | None]:
    kinds: frozenset[str | None] = schema.types
    for listed in schema.enums:
        kinds &= set(map(kind_of, listed))
    for part in schema.all_of:
        kinds &= _kinds(part)
    for options in schema.choices.values():
        kinds &= {kind for option in options for kind in _kinds(option)}
    return kinds
