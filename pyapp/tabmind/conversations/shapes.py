"""Short ways to write the JSON schemas that imported files are checked against."""

from typing import Any

Shape = dict[str, Any]

TEXT: Shape = {"type": "string"}
FLAG: Shape = {"type": "boolean"}
NUMBER: Shape = {"type": "number", "minimum": 0, "maximum": 10**15}  # as milliseconds, a date that JavaScript can show
OBJECT: Shape = {"type": "object"}


def or_null(shape: Shape) -> Shape:
    return shape | {"type": [shape["type"], "null"]}


def list_of(item: Shape) -> Shape:
    return {"type": "array", "items": item}


def record(required: dict[str, Shape], **optional: Shape) -> Shape:
    return OBJECT | {"required": list(required), "properties": required | optional}


def known_fields(shape: Shape, value: dict[str, Any]) -> dict[str, Any]:
    return {name: value[name] for name in shape["properties"] if name in value}
