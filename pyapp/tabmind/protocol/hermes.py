"""`<tool_call>{"name": "f", "arguments": {"k": "v"}}</tool_call>`, as Qwen and SmolLM3 write it."""

import json
import re
from typing import Any

from tabmind.decoding.constraints.json_text import COLON, COMMA, SPACE, constant
from tabmind.decoding.constraints.language import Language, chain
from tabmind.decoding.constraints.patterns import regex
from tabmind.decoding.constraints.values import Schemas, Values
from tabmind.messages import ToolCall
from tabmind.protocol.arguments import read_json
from tabmind.protocol.dialects import NAME, Dialect, Escape, Parameters

_OPEN, _CLOSE = "<tool_call>", "</tool_call>"
_GAP = r"[ \t\r\n]{0,40}"


def _read(text: str, tools: Parameters) -> tuple[str, dict[str, Any]] | None:
    try:
        call = read_json(text[len(_OPEN) : -len(_CLOSE)])
        name, arguments = call.get("name"), call.get("arguments") or {}
        if isinstance(arguments, str):
            arguments = read_json(arguments)
    except ValueError:
        return None
    return (name, arguments) if isinstance(name, str) and isinstance(arguments, dict) else None


def _write(call: ToolCall, escape: Escape) -> str:
    body = json.dumps({"name": call.name, "arguments": call.arguments}, ensure_ascii=False)
    return f"{_OPEN}\n{escape(body)}\n{_CLOSE}"


def _valid_calls(values: Values, name: str, parameters: Schemas) -> Language:
    body = chain('"name"', COLON, constant(name), COMMA, '"arguments"', COLON, values.json(parameters))
    return chain(_OPEN, regex(_GAP), "{", SPACE, body, SPACE, "}", SPACE, _CLOSE)


DIALECT = Dialect(
    tag=_OPEN,
    intent=re.compile(rf"{_OPEN}{_GAP}\{{"),
    opening=regex(rf'{_OPEN}{_GAP}\{{{_GAP}"(name|arguments)"'),
    named=re.compile(rf'{_OPEN}\s*\{{\s*"name"\s*:\s*"({NAME})"'),
    syntax=regex(rf'{_OPEN}([^"<]|"([^"\\]|\\[\s\S])*")*{_CLOSE}'),
    read=_read,
    write=_write,
    valid_calls=_valid_calls,
)
