"""Conversations as a document to read."""

import json
import re
from collections.abc import Iterator, Sequence

from tabmind.conversations.records import Record, Tree

_SPEAKERS = {"user": "You", "assistant": "Assistant", "tool": "Assistant"}


def write(branches: Sequence[Tree]) -> bytes:
    """Each has only the messages of one branch, in order."""
    text = "\n\n---\n\n".join("\n\n".join(_blocks(branch)) for branch in branches)
    return f"{text}\n".encode(errors="backslashreplace")


def _blocks(branch: Tree) -> Iterator[str]:
    yield f"# {_plain(branch['title'])}"
    speaker = None
    for message in branch["messages"]:
        if _SPEAKERS[message["role"]] != speaker:
            speaker = _SPEAKERS[message["role"]]
            yield f"## {speaker}"
        yield from _message(message)


def _message(message: Record) -> Iterator[str]:
    if paths := [_plain(str(file.get("path"))) for file in message.get("attachments") or ()]:
        yield f"Attached: {', '.join(paths)}"
    if thought := message["reasoning"].strip():
        yield "\n".join(f"> {line}".rstrip() for line in ["**Thought**", "", *thought.splitlines()])
    if message["role"] == "tool":
        yield f"Result:\n\n{_fenced(message['content'])}"
    elif message["content"]:
        yield _closed(message["content"])
    for call in message["tool_calls"]:
        arguments = json.dumps(call["arguments"], ensure_ascii=False, indent=2)
        yield f"Call to **{_plain(call['name'])}**:\n\n{_fenced(arguments, 'json')}"


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>#&]", r"\\\g<0>", " ".join(text.split()))


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def _closed(text: str) -> str:
    """A reply that was cut off inside a code block would make code of all that follows it."""
    opened = ""
    for fence, rest in re.findall(r"^ {0,3}(`{3,}+(?!.*`)|~{3,})(.*)", text, re.MULTILINE):
        if not opened:
            opened = fence
        elif fence.startswith(opened) and not rest.strip():
            opened = ""
    return f"{text}\n{opened}" if opened else text
