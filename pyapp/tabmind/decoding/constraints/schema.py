"""The one reading of a JSON schema, from which both the validator and the grammar work."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from typing import Any, NoReturn
from urllib.parse import unquote

from tabmind.decoding.constraints.formats import FORMATS
from tabmind.decoding.constraints.language import Language
from tabmind.decoding.constraints.patterns import MAX_NESTING, regex
from tabmind.errors import TabmindError

MAX_SCHEMA_CHARACTERS = 100_000
MAX_SUBSCHEMAS = 1000

TYPES = frozenset({"null", "boolean", "integer", "number", "string", "array", "object"})
_ANNOTATIONS = {
    *("title", "description", "default", "examples", "example", "deprecated", "readOnly", "writeOnly"),
    *("$schema", "$comment", "$defs", "definitions", "discriminator", "contentEncoding", "contentMediaType"),
}
_SAYS_NOTHING = {"uniqueItems": False, "propertyNames": {"type": "string"}, "nullable": False}
_COUNTS = {"minLength": "min_length", "maxLength": "max_length", "minItems": "min_items", "maxItems": "max_items"}
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")


@dataclass(eq=False)
class Schema:
    types: frozenset[str] = TYPES  # with "number" always comes "integer"
    enums: list[list[Any]] = field(default_factory=list)
    bounds: list[tuple[str, Fraction]] = field(default_factory=list)  # by keyword
    min_length: int = 0
    max_length: int | None = None
    patterns: dict[str, Language] = field(default_factory=dict)  # by how a message names them
    min_items: int = 0
    max_items: int | None = None
    prefix_items: list["Schema"] = field(default_factory=list)
    items: "Schema | None" = None
    properties: dict[str, "Schema"] = field(default_factory=dict)
    required: list[str] = field(default_factory=list)
    additional: "Schema | None" = None
    all_of: list["Schema"] = field(default_factory=list)  # and what $ref names
    choices: dict[str, list["Schema"]] = field(default_factory=dict)  # anyOf and oneOf

    def member(self, name: str) -> "Schema | None":
        return self.properties.get(name, self.additional)

    def item(self, index: int) -> "Schema | None":
        return self.prefix_items[index] if index < len(self.prefix_items) else self.items


def refuse(reason: str) -> NoReturn:
    raise TabmindError(f"The schema can't be enforced: {reason}.") from None


def read_schema(source: Mapping[str, Any] | bool, *, strict: bool = True) -> Schema:
    """Without `strict`, what can't be enforced is passed over, which is enough to tell an argument's type."""
    try:
        text = json.dumps(source, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, RecursionError) as error:
        refuse(f"it is not JSON, or nests too deep ({error})")
    if len(text) > MAX_SCHEMA_CHARACTERS:
        refuse(f"it has more than {MAX_SCHEMA_CHARACTERS:,} characters")
    return _read(text, strict)


@lru_cache(256)
def _read(text: str, strict: bool) -> Schema:
    return _Reader(json.loads(text), strict).read()


class _Reader:
    def __init__(self, root: Any, strict: bool) -> None:
        self._root, self._strict = root, strict
        self._found: dict[str, Schema] = {}  # by JSON pointer
        self._unread: list[tuple[Schema, Any, str, int]] = []

    def read(self) -> Schema:
        root = self._at("#", self._root, 0)
        while self._unread:
            self._fill(*self._unread.pop())
        heights: dict[Schema, int] = {}
        for schema in self._found.values():
            _check_references(schema, heights, 0)
        return root

    def _at(self, pointer: str, source: Any, depth: int) -> Schema:
        if pointer not in self._found:
            if depth > MAX_NESTING or len(self._found) == MAX_SUBSCHEMAS:
                refuse(f"it nests more than {MAX_NESTING} deep, or has more than {MAX_SUBSCHEMAS:,} parts")
            self._found[pointer] = Schema()
            self._unread.append((self._found[pointer], source, pointer, depth))
        return self._found[pointer]

    def _fill(self, schema: Schema, source: Any, pointer: str, depth: int) -> None:
        if isinstance(source, bool):
            schema.types = TYPES if source else frozenset()
            return
        if not isinstance(source, dict):
            refuse(f"{pointer} must be an object, true or false")
        for keyword, value in source.items():
            place = f"{pointer}/{keyword}"
            if keyword in _ANNOTATIONS or keyword.startswith("x-") or place == "#/$id":
                continue
            try:
                known = _read_plain(schema, keyword, value) or self._read_nested(
                    schema, keyword, value, place, depth + 1
                )
                if not known and (keyword, value) not in _SAYS_NOTHING.items():
                    refuse(f"{keyword} ({json.dumps(value)[:60]}) at {pointer} is not supported")
            except TabmindError:
                if self._strict:
                    raise

    def _read_nested(self, schema: Schema, keyword: str, value: Any, place: str, depth: int) -> bool:
        def listed() -> list[Schema]:
            return [self._at(f"{place}/{index}", entry, depth) for index, entry in enumerate(value)]

        match keyword, value:
            case "properties", dict():
                for name, entry in value.items():
                    step = name.replace("~", "~0").replace("/", "~1")
                    schema.properties[name] = self._at(f"{place}/{step}", entry, depth)
            case "additionalProperties", dict() | bool():
                schema.additional = self._at(place, value, depth)
            case "items", dict() | bool():
                schema.items = self._at(place, value, depth)
            case "prefixItems", list():
                schema.prefix_items = listed()
            case "allOf", [_, *_]:
                schema.all_of += listed()
            case "anyOf" | "oneOf", [_, *_]:
                schema.choices[keyword] = listed()
            case "$ref", str() if value == "#" or value.startswith("#/"):
                schema.all_of.append(self._at(unquote(value), self._resolve(unquote(value)), 0))
            case _:
                return False
        return True

    def _resolve(self, pointer: str) -> Any:
        target = self._root
        try:
            for step in pointer.split("/")[1:]:
                target = target[int(step) if isinstance(target, list) else step.replace("~1", "/").replace("~0", "~")]
        except (LookupError, TypeError, ValueError):
            refuse(f"$ref {pointer} names nothing")
        return target


def _read_plain(schema: Schema, keyword: str, value: Any) -> bool:
    names = value if isinstance(value, list) else [value]
    are_names = all(isinstance(name, str) for name in names)
    is_number = type(value) in {int, float} and abs(value) < math.inf
    match keyword, value:
        case "type", _ if are_names and TYPES.issuperset(names):
            schema.types = frozenset([*names, "integer"] if "number" in names else names)
        case "enum", list():
            schema.enums.append(value)
        case "const", _:
            schema.enums.append([value])
        case "required", list() if are_names:
            schema.required = value
        case "pattern", str():
            schema.patterns[f"the pattern {value}"] = regex(value, anywhere=True)
        case "format", str() if value in FORMATS:
            schema.patterns[f"the format {value}"] = regex(FORMATS[value])
        case _ if keyword in _COUNTS and is_number and value >= 0 and value == int(value):
            setattr(schema, _COUNTS[keyword], int(value))
        case _ if keyword in _BOUNDS and is_number:
            schema.bounds.append((keyword, Fraction(str(value))))
        case _:
            return False
    return True


def _check_references(schema: Schema, heights: dict[Schema, int], depth: int) -> int:
    """Bound how many schemas apply, one through another, to the same value. A circle has no bound."""
    if depth + heights.get(schema, 0) > MAX_NESTING:
        refuse(f"$ref goes in a circle, or through more than {MAX_NESTING} schemas, without entering a value")
    if schema not in heights:
        parts = [*schema.all_of, *(option for options in schema.choices.values() for option in options)]
        heights[schema] = max([_check_references(part, heights, depth + 1) + 1 for part in parts], default=0)
    return heights[schema]
