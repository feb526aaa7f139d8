"""A request's `messages`."""

from collections.abc import Sequence
from itertools import groupby

from tabmind.messages import Message, Role, ToolCall
from tabmind.openai.fields import Fields
from tabmind.protocol.arguments import read_json

MAX_MESSAGES = 10_000
MAX_PARTS = 1000  # of one message's content, and of its calls

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
}


def read_messages(request: Fields) -> list[Message]:
    messages = list(map(_message, request.each("messages", request.require("messages", list), MAX_MESSAGES)))
    if not messages:
        request.refuse("messages", "Give at least one message.")
    return _with_results_in_order(request, messages)


def _message(fields: Fields) -> Message:
    """Clients send back whatever they were given, so fields that no template reads are passed over."""
    role = _ROLES[fields.choice("role", _ROLES)]
    if role != "assistant":
        content = _text(fields, fields.require("content", str, list))
        return Message(role, content, tool_call_id=fields.require("tool_call_id", str) if role == "tool" else "")
    if fields.get("function_call", dict):
        fields.refuse("function_call", "This is not supported. Use tool_calls.", "unsupported_parameter")
    calls = fields.each("tool_calls", fields.get("tool_calls", list, default=[]), MAX_PARTS)
    content = _text(fields, fields.get("content", str, list, default=""))
    return Message(role, content, fields.get("reasoning_content", str, default=""), tuple(map(_call, calls)))


def _text(message: Fields, content: str | list[object]) -> str:
    if isinstance(content, str):
        return content
    parts = message.each("content", content, MAX_PARTS)
    return "\n".join(part.require(part.choice("type", ["text"]), str) for part in parts)


def _call(fields: Fields) -> ToolCall:
    fields.choice("type", ["function"], "function")
    function = fields.inner("function")
    name, arguments = function.require("name", str), function.get("arguments", str, dict) or {}
    try:
        arguments = read_json(arguments) if isinstance(arguments, str) else arguments
    except ValueError as error:
        function.refuse("arguments", f"It is not valid JSON: {error}.")
    if not isinstance(arguments, dict):
        function.refuse("arguments", "It must hold a JSON object.")
    return ToolCall(fields.require("id", str), name, arguments)


def _with_results_in_order(request: Fields, messages: Sequence[Message]) -> list[Message]:
    """A model sees no ids. It tells which call a result answers by its place."""
    ordered: list[Message] = []
    for are_results, group in groupby(messages, lambda message: message.role == "tool"):
        run = list(group)
        if are_results:
            places = {call.id: at for at, call in enumerate(ordered[-1].tool_calls if ordered else ())}
            for index, result in enumerate(run, len(ordered)):
                if result.tool_call_id not in places:
                    request.refuse(f"messages[{index}].tool_call_id", "The message before has no call with this id.")
            run.sort(key=lambda result: places[result.tool_call_id])
        ordered += run
    return ordered
