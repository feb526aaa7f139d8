"""A list of messages as OpenAI's chat API takes them, bare or as a request's `messages`."""

from typing import Any

from tabmind.conversations.records import Found, Record, Tree, new_message
from tabmind.conversations.shapes import TEXT, list_of, or_null, record
from tabmind.decoding.constraints.validation import validate
from tabmind.protocol.arguments import read_json

_TEXT = or_null(TEXT)
_FUNCTION = record({"name": TEXT}, arguments={"type": ["string", "object", "null"]})
_MESSAGE = record(
    {"role": {"enum": ["system", "developer", "user", "assistant", "tool", "function"]}},
    content={"type": ["string", "array", "null"], "items": record({}, text=TEXT, refusal=TEXT)},
    tool_calls=or_null(list_of(record({"function": _FUNCTION}, id=_TEXT))),
    function_call=or_null(_FUNCTION),
    **dict.fromkeys(("tool_call_id", "reasoning_content", "reasoning", "refusal"), _TEXT),
)
_CONVERSATION = record({"messages": list_of(_MESSAGE)}, title=_TEXT)


def read(value: Any, found: Found) -> Tree:
    request = {"messages": value} if isinstance(value, list) else value
    validate(_CONVERSATION, request)
    messages: list[Record] = []
    instructions = []
    unanswered: dict[str, None] = {}
    for place, message in enumerate(request["messages"]):
        role, text = message["role"], _text(message, found)
        fields: Record = {}
        if role in {"system", "developer"}:
            instructions.append(text)
            continue
        if role == "assistant":
            fields["reasoning"] = message.get("reasoning_content") or message.get("reasoning") or ""
            fields["tool_calls"] = _calls(message, place)
            unanswered = dict.fromkeys(call["id"] for call in fields["tool_calls"])
        elif role != "user":
            role, answered = "tool", message.get("tool_call_id") or next(iter(unanswered), None)
            if answered not in unanswered:
                found.left_out["stray tool result"] += 1
                continue
            del unanswered[answered]
            fields["tool_call_id"] = answered
        messages.append(new_message(str(place), messages[-1]["id"] if messages else None, role, text, **fields))
    tree = {"id": None, "title": request.get("title") or "", "updated": 0, "messages": messages}
    tree["leaf"] = messages[-1]["id"] if messages else ""
    return tree | ({"settings": {"systemPrompt": "\n\n".join(instructions)}} if instructions else {})


def _text(message: Record, found: Found) -> str:
    content = message.get("content") or message.get("refusal") or ""
    if isinstance(content, str):
        return content
    texts = [part.get("text", part.get("refusal")) for part in content]
    found.left_out["attachment"] += texts.count(None)
    return "\n".join("[attachment]" if text is None else text for text in texts)


def _calls(message: Record, place: int) -> list[Record]:
    older = [{"function": message["function_call"]}] if message.get("function_call") else []
    return [
        {
            "id": call.get("id") or f"call_{place}_{index}",
            "name": call["function"]["name"],
            "arguments": _arguments(call["function"].get("arguments") or {}),
        }
        for index, call in enumerate(message.get("tool_calls") or older)
    ]


def _arguments(given: str | Record) -> Record:
    """A model wrote them, so a true record may hold some that are no JSON."""
    try:
        value = read_json(given) if isinstance(given, str) else given
    except ValueError:
        value = None
    return value if isinstance(value, dict) else {"arguments": given}
