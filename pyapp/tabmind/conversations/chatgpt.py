"""A conversation of ChatGPT's data export: a tree of nodes, of which many hold nothing that was shown."""

import re
from collections import defaultdict, deque
from typing import Any

from tabmind.conversations.records import Found, Record, Tree, new_message
from tabmind.conversations.shapes import NUMBER, OBJECT, TEXT, list_of, or_null, record
from tabmind.decoding.constraints.validation import validate
from tabmind.errors import TabmindError

_TEXT = or_null(TEXT)
_SECONDS = or_null(NUMBER | {"maximum": 10**12})
_CONTENT = record(
    {}, parts=or_null({"type": "array"}), text=_TEXT, thoughts=or_null(list_of(record({}, content=_TEXT)))
)
_MESSAGE = record(
    {"author": record({"role": TEXT})},
    content=or_null(_CONTENT),
    create_time=_SECONDS,
    recipient=_TEXT,
    metadata=or_null(record({}, attachments=or_null({"type": "array"}))),
)
_CONVERSATION = record(
    {"mapping": OBJECT | {"additionalProperties": record({}, parent=_TEXT, message=or_null(_MESSAGE))}},
    title=_TEXT,
    current_node=_TEXT,
    update_time=_SECONDS,
)
# Widgets are set between private-use characters. An entity's second string is its name; the others have no text.
_WIDGET = re.compile('\ue200(?:entity\ue202\\["[^"\ue200]*", ?"([^"\ue200]*)")?[^\ue200\ue201]*+\ue201')


def read(value: Any, found: Found) -> Tree:
    validate(_CONVERSATION, value)
    nodes = value["mapping"]
    children = defaultdict(list)
    for key, node in nodes.items():
        children[node.get("parent") if node.get("parent") in nodes else None].append(key)

    messages: list[Record] = []
    nearest: dict[str, Record | None] = {}  # the last message that is kept, on the way to each node
    waiting = deque[tuple[str, Record | None, str]]((key, None, "") for key in children[None])
    while waiting:
        key, parent, thought = waiting.popleft()
        message = nodes[key].get("message") or {"author": {"role": "system"}}
        thoughts = (message.get("content") or {}).get("thoughts") or []
        thought = "\n\n".join(filter(None, [thought, *(part.get("content") for part in thoughts)]))
        if kept := _convert(key, message, parent, found):
            kept["reasoning"] = thought if kept["role"] == "assistant" else ""
            messages.append(kept)
            parent, thought = kept, ""
        nearest[key] = parent
        waiting += [(child, parent, thought) for child in children[key]]
    if len(nearest) < len(nodes):
        raise TabmindError("Some of its messages follow each other in a circle.")

    leaf = nearest.get(value.get("current_node")) or (messages[-1] if messages else {"id": ""})
    return {
        "id": value.get("conversation_id") or value.get("id"),
        "title": value.get("title") or "",
        "updated": round((value.get("update_time") or 0) * 1000),
        "leaf": leaf["id"],
        "messages": messages,
    }


def _convert(key: str, message: Record, parent: Record | None, found: Found) -> Record | None:
    role, metadata = message["author"]["role"], message.get("metadata") or {}
    if role not in {"user", "assistant", "tool"} or metadata.get("is_visually_hidden_from_conversation"):
        return None
    text = _text(message.get("content") or {}, len(metadata.get("attachments") or ()), found)
    fields: Record = {"created": round((message.get("create_time") or 0) * 1000)}
    if role == "tool":
        if not (parent and parent["tool_calls"]):
            found.left_out["tool note"] += bool(text)
            return None
        fields["tool_call_id"] = parent["id"]
    elif not text:
        return None
    elif role == "assistant" and (recipient := message.get("recipient") or "all") != "all":
        fields["tool_calls"], text = [{"id": key, "name": recipient, "arguments": {"input": text}}], ""
    elif role == "assistant":
        text = _WIDGET.sub(r"\1", text)
    return new_message(key, parent["id"] if parent else None, role, text, **fields)


def _text(content: Record, attachments: int, found: Found) -> str:
    """A spoken part has its transcript as `text`. A picture is a part, and is listed among the attachments too."""
    parts = [part.get("text") if isinstance(part, dict) else part for part in content.get("parts") or ()]
    texts = [part for part in (*parts, content.get("text")) if isinstance(part, str)]
    missing = max(attachments, sum(not isinstance(part, str) for part in parts))
    found.left_out["attachment"] += missing
    return "\n".join(texts) or "[attachment]" * bool(missing)
