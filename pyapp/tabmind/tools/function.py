"""A typed function with a docstring, as a model sees it."""

import inspect
import json
import re
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints, is_typeddict

from tabmind.errors import TabmindError

_PLAIN = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    NoneType: "null",
    list: "array",
    dict: "object",
}
_ARGUMENTS_HEADING = re.compile(r"^(?:Args|Arguments|Parameters):\s*$", re.MULTILINE)


def describe(function: Callable[..., object], name: str | None = None) -> dict[str, Any]:
    """An OpenAI-shaped tool. Parameters are described under `Args:` in the docstring, or with `Annotated`."""
    name = name or function.__name__
    summary, *rest = _ARGUMENTS_HEADING.split(inspect.getdoc(function) or "", maxsplit=1)
    if not summary.strip():
        raise TabmindError(f"{name} needs a docstring, which tells the model what it does.")
    notes = dict(re.findall(r"^\s+(\w+)(?: \(.*?\))?: (.+)$", "".join(rest), re.MULTILINE))
    hints = get_type_hints(function, include_extras=True)
    properties, required = {}, []
    for key, parameter in inspect.signature(function).parameters.items():
        if key not in hints or parameter.kind not in {parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY}:
            raise TabmindError(f"{key} of {name} must be a named parameter with a type, as in {key}: str.")
        properties[key] = _schema(hints[key], f"{key} of {name}") | (
            {"description": notes[key]} if key in notes else {}
        )
        if parameter.default is parameter.empty:
            required.append(key)
    specification = {"name": name, "description": summary.strip(), "parameters": _object(properties, required)}
    return {"type": "function", "function": specification}


def to_text(result: object) -> str:
    return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)


def _described(notes: list[str]) -> dict[str, str]:
    return {"description": " ".join(notes)} if notes else {}


def _object(properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _schema(hint: Any, where: str) -> dict[str, Any]:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return _schema(arguments[0], where) | _described([note for note in arguments[1:] if isinstance(note, str)])
    if origin is Literal:
        return {"enum": list(arguments)}
    if origin in {Union, UnionType}:
        return {"anyOf": [_schema(argument, where) for argument in arguments]}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0], where)}
    if origin is dict and arguments[0] is str:
        return {"type": "object", "additionalProperties": _schema(arguments[1], where)}
    if is_typeddict(hint):
        fields = {key: _schema(value, where) for key, value in get_type_hints(hint).items()}
        return _object(fields, [key for key in fields if key in hint.__required_keys__])
    if hint is Any:
        return {}
    if hint in _PLAIN:
        return {"type": _PLAIN[hint]}
    raise TabmindError(
        f"{where} has the type {hint!r}, which JSON can't carry. "
        "Use str, int, float, bool, None, list, dict, Literal, TypedDict or a union of them."
    )
