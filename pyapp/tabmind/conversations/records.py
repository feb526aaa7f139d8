"""Conversations as the page stores them. web/storage/conversations.js describes their fields."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

# A conversation's record, with all its `messages`.
Tree = dict[str, Any]
Record = dict[str, Any]

_TITLE_LENGTH = 80


@dataclass
class Found:
    """What a file holds. An id, a title or a time that it does not state is empty."""

    trees: list[Tree] = field(default_factory=list)
    files: dict[str, bytes] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)  # by a singular noun


def new_message(own_id: str, parent: str | None, role: str, content: str, **fields: Any) -> Record:
    blank: Record = {"reasoning": "", "tool_calls": [], "tool_call_id": "", "created": 0}
    if role == "assistant":
        blank["ending"] = "tool_calls" if fields.get("tool_calls") else "stop"
    return blank | {"id": own_id, "parent": parent, "role": role, "content": content} | fields


def title_of(tree: Tree) -> str:
    opening = next((message["content"] for message in tree["messages"] if message["role"] == "user"), "")
    return str(tree["title"] or re.sub(r"\s+", " ", opening.strip()[:_TITLE_LENGTH]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
