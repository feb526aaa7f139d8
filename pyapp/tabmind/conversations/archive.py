"""Tabmind's own JSON file: conversations with all their branches, and the workspace."""

import base64
import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from tabmind.conversations.records import Found, Record, Tree
from tabmind.conversations.shapes import FLAG, NUMBER, OBJECT, TEXT, known_fields, list_of, or_null, record
from tabmind.decoding.constraints.validation import validate
from tabmind.errors import TabmindError

NAME = "tabmind-chats"
VERSION = 1

_STATS = OBJECT | {"additionalProperties": or_null(NUMBER)}
_COUNTS = dict.fromkeys(("input_tokens", "cached_tokens", "output_tokens"), NUMBER)
_CALL = record({"id": TEXT, "name": TEXT, "arguments": OBJECT}) | {"additionalProperties": False}
_OUTCOME = record(
    {"seconds": NUMBER, "failed": FLAG, "images": list_of(record({"path": TEXT, "media_type": TEXT, "base64": TEXT}))},
    change=or_null(record({"id": TEXT, "files": list_of(record({"path": TEXT, "kind": TEXT, "diff": TEXT}))})),
    undone=FLAG,
)
_MESSAGE = record(
    {
        "id": TEXT,
        "parent": or_null(TEXT),
        "created": NUMBER,
        "role": {"enum": ["user", "assistant", "tool"]},
        "content": TEXT,
        "reasoning": TEXT,
        "tool_calls": list_of(_CALL),
        "tool_call_id": TEXT,
    },
    ending={"enum": ["stop", "length", "cancelled", "tool_calls"]},
    trimmed=record({}, dropped_turns=NUMBER, shortened_results=NUMBER),
    stats=record(_COUNTS) | _STATS,
    run=record({"reason": TEXT, "stats": record(_COUNTS | {"total_seconds": NUMBER}) | _STATS}),
    outcome=_OUTCOME,
    attachments=list_of(OBJECT),
    passages=list_of(OBJECT),
)
_TREE = record(
    {"id": TEXT, "title": TEXT, "updated": NUMBER, "leaf": TEXT, "messages": list_of(_MESSAGE)},
    pinned=FLAG,
    settings=OBJECT,
)
_FILE = record(
    {"version": NUMBER, "conversations": {"type": "array"}}, workspace=OBJECT | {"additionalProperties": TEXT}
)


def write(trees: Sequence[Tree], files: Mapping[str, bytes]) -> bytes:
    archive = {
        "format": NAME,
        "version": VERSION,
        "conversations": [_known(tree) for tree in trees],
        "workspace": {path: base64.b64encode(content).decode() for path, content in files.items()},
    }
    # A lone surrogate comes out as \udXXX, which is JSON's own escape.
    return json.dumps(archive, ensure_ascii=False, indent=1).encode(errors="backslashreplace")


def _known(tree: Tree) -> Tree:
    return known_fields(_TREE, tree) | {"messages": [known_fields(_MESSAGE, message) for message in tree["messages"]]}


def read_envelope(archive: dict[str, Any], found: Found) -> list[Any]:
    """Takes its files, and returns its conversations unread."""
    if isinstance(version := archive.get("version"), int | float) and version > VERSION:
        raise TabmindError(f"It has version {version} of the format, and this Tabmind reads {VERSION}. Update Tabmind.")
    validate(_FILE, archive)
    found.files |= {path: _bytes(text, f"The file {path[:80]}") for path, text in archive.get("workspace", {}).items()}
    return list(archive["conversations"])


def read(value: Any, found: Found) -> Tree:
    validate(_TREE, value)
    tree = _known(value)
    ids = {message["id"] for message in tree["messages"]}
    if len(ids) < len(tree["messages"]):
        raise TabmindError("Two of its messages have the same id.")
    if tree["leaf"] not in ids:
        raise TabmindError("Its leaf is not one of its messages.")
    for message in tree["messages"]:
        for image in message.get("outcome", {}).get("images", ()):
            _bytes(image["base64"], "An image")
    _check_rooted(tree["messages"])
    return tree


def _check_rooted(messages: list[Record]) -> None:
    children = defaultdict(list)
    for message in messages:
        children[message["parent"]].append(message)
    reached = children.pop(None, [])
    for message in reached:  # which grows
        reached += children.pop(message["id"], [])
    if children:
        raise TabmindError(f"A message follows {next(iter(children))[:80]!r}, which is missing or follows it in turn.")


def _bytes(text: str, what: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError as error:
        raise TabmindError(f"{what} is not valid base64.") from error
