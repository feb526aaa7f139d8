"""Reading an object of a request, such that each error names its field."""

import json
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NoReturn

from tabmind.openai.errors import ApiError
from tabmind.protocol.arguments import read_json

_NOUNS = {
    str: "a string",
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    list: "an array",
    dict: "an object",
}


def parse_request(source: str | bytearray) -> Any:
    try:
        return read_json(source if isinstance(source, str) else source.decode())
    except ValueError as error:
        raise ApiError(f"The request is not valid JSON: {error}.", code="invalid_json") from error


class Fields:
    """A null is the same as a field left out."""

    def __init__(self, source: object, path: str = "") -> None:
        if not isinstance(source, dict):
            raise ApiError("It must be an object." if path else "The request must be a JSON object.", path or None)
        self.path = path
        self._unread = {name: value for name, value in source.items() if value is not None}

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._unread))

    def place(self, name: str) -> str:
        return f"{self.path}.{name}" if self.path else name

    def refuse(self, name: str, reason: str, code: str | None = None) -> NoReturn:
        raise ApiError(reason, self.place(name), code=code)

    def get(self, name: str, *kinds: type, default: Any = None) -> Any:
        if name not in self._unread:
            return default
        value = self._unread.pop(name)
        if type(value) not in kinds and not (type(value) is int and float in kinds):
            self.refuse(name, f"It must be {' or '.join(_NOUNS[kind] for kind in kinds)}.", "invalid_type")
        return value

    def require(self, name: str, *kinds: type) -> Any:
        if name not in self._unread:
            self.refuse(name, "This field is required.", "missing_required_parameter")
        return self.get(name, *kinds)

    def number(self, name: str, kind: type, low: int, high: int) -> Any:
        value = self.get(name, kind)
        if value is not None and not low <= value <= high:
            self.refuse(name, f"It must be from {low} to {high}.")
        return value

    def choice(self, name: str, options: Collection[str], default: str | None = None) -> str:
        value: str = self.get(name, str, default=default) if default else self.require(name, str)
        if value not in options:
            self.refuse(name, f"{value[:40]!r} is not supported. Use one of: {', '.join(options)}.")
        return value

    def inner(self, name: str) -> "Fields":
        return Fields(self.get(name, dict, default={}), self.place(name))

    def each(self, name: str, items: list[Any], most: int) -> list["Fields"]:
        """`items` is the array that `name` held."""
        if len(items) > most:
            self.refuse(name, f"It may have at most {most:,} items, not {len(items):,}.", "array_above_max_length")
        return [Fields(item, f"{self.place(name)}[{index}]") for index, item in enumerate(items)]

    def finish(self, harmless: Collection[str] = (), neutral: Mapping[str, object] = {}) -> None:
        """Refuse what nobody read, unless it can't change the answer: at all, or while it has its `neutral` value."""
        for name, value in self._unread.items():
            if name not in harmless and value != neutral.get(name):
                advice = f", or give {json.dumps(neutral[name])}" if name in neutral else ""
                self.refuse(name, f"This is not supported. Leave it out{advice}.", "unsupported_parameter")
