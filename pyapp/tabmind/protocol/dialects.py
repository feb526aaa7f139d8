"""The ways in which models write tool calls. Each has a module, which is imported when it is first needed."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

from tabmind.errors import TabmindError
from tabmind.messages import Tool, ToolCall

if TYPE_CHECKING:
    from tabmind.decoding.constraints.language import Language
    from tabmind.decoding.constraints.values import Schemas, Values

# What gives each away in a chat template. Some of SmolLM3's templates leave tools out, and name only the model.
_SIGNS = {"minicpm5": r"<function name=", "hermes": r"(?s)\A(?!.*<function=)(.*<tool_call>|(?=.*/no_think).*SmolLM)"}
NAME = r'[^"<>\\\x00-\x1f]{1,128}'

Parameters = Mapping[str, Mapping[str, Any]]  # each tool's JSON schema, by its name
Escape = Callable[[str], str]


@dataclass(frozen=True, eq=False)
class Dialect:
    tag: str
    intent: re.Pattern[str]  # a start that means a call, where a sentence may start
    opening: "Language"  # a start that means a call even inside a sentence
    named: re.Pattern[str]  # a start that holds the tool's name
    syntax: "Language"  # a whole call, whatever its tool and arguments
    read: Callable[[str, Parameters], tuple[str, dict[str, Any]] | None]
    write: Callable[[ToolCall, Escape], str]
    valid_calls: Callable[["Values", str, "Schemas"], "Language"]


def dialect_of(template: str) -> str | None:
    return next((name for name, sign in _SIGNS.items() if re.search(sign, template)), None)


def load_dialect(name: str) -> Dialect:
    if name not in _SIGNS:
        raise TabmindError(f"{name!r} is not a dialect. Use one of: {', '.join(_SIGNS)}.")
    dialect: Dialect = import_module(f"tabmind.protocol.{name}").DIALECT
    return dialect


def parameters_by_name(tools: Sequence[Tool]) -> Parameters:
    found: dict[str, Mapping[str, Any]] = {}
    for tool in tools:
        match tool:
            case {"function": {"name": str(name)}} if re.fullmatch(NAME, name) and name not in found:
                found[name] = tool["function"].get("parameters") or {"type": "object", "additionalProperties": False}
            case _:
                raise TabmindError(
                    'A tool must be {"type": "function", "function": {"name": ..., "parameters": ...}}, with a name '
                    f"of its own that has no quote, backslash or angle bracket. This is not: {str(tool)[:100]}"
                )
    return found
