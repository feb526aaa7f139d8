"""Giving an argument that was written as plain text the type that its schema asks for."""

import ast
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from tabmind.decoding.constraints.schema import Schema, read_schema
from tabmind.decoding.constraints.validation import fits, kind_of


def typed_argument(parameters: Mapping[str, Any], name: str, text: str, *, prefer_text: bool) -> Any:
    schema = _member(read_schema(parameters, strict=False), name)
    if schema is None:
        return text
    kinds = _kinds(schema)
    if kinds == {"string"}:
        return text
    decoded = _decoded(text, lenient="string" not in kinds)
    readings = [text, *decoded] if prefer_text else [*decoded, text]
    # One of the right type that breaks another rule makes for the more helpful complaint.
    typed = [reading for reading in readings if kind_of(reading) in kinds]
    return next((reading for reading in typed if fits(schema, reading)), typed[0] if typed else text)


def _decoded(text: str, *, lenient: bool) -> list[Any]:
    """What `text` stands for, if that is no string. Some templates teach a model Python's `True` and `['a']`."""
    for decode in (json.loads, ast.literal_eval) if lenient else (json.loads,):
        with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            value = json.loads(json.dumps(decode(text.strip()), allow_nan=False))
            return [] if isinstance(value, str) else [value]
    return []


def _member(schema: Schema, name: str) -> Schema | None:
    parts = [part for part in (schema.member(name), *(_member(part, name) for part in schema.all_of)) if part]
    for options in schema.choices.values():
        if stated := [member for option in options if (member := _member(option, name)) and member.types]:
            parts.append(Schema(choices={"anyOf": stated}))
    return Schema(all_of=parts) if parts else None


def _kinds(schema: Schema) -> set[str | None]:
    kinds: set[str | None] = set(schema.types)
    for listed in schema.enums:
        kinds &= set(map(kind_of, listed))
    for part in schema.all_of:
        kinds &= _kinds(part)
    for options in schema.choices.values():
        kinds &= {kind for option in options for kind in _kinds(option)}
    return kinds
