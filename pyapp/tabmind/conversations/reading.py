"""Finds the conversations in a file, whichever of the known kinds it is."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from tabmind.conversations import archive, chatgpt, openai_list
from tabmind.conversations.records import Found, Tree
from tabmind.errors import TabmindError
from tabmind.protocol.arguments import read_json

MAX_BYTES = 200 * 10**6
MAX_CHATS = 20_000
MAX_MESSAGES = 500_000

_IN_ZIP = re.compile(r"(.*/)?conversations(-\d+)?\.json")
_KINDS = "Tabmind imports its own JSON, ChatGPT's export (the zip or conversations.json) and OpenAI-style messages."


def read_file(file: IO[bytes]) -> Found:
    """Of a zip, only the conversations are read: its pictures may take gigabytes."""
    found, chats, messages = Found(), 0, 0
    for content in _documents(file):
        read, values = _conversations(_parse(content), found)
        chats += len(values)
        _check(chats, MAX_CHATS, "chats")
        for number, value in enumerate(values, chats - len(values) + 1):
            messages += _length(value)
            _check(messages, MAX_MESSAGES, "messages")
            try:
                tree = read(value, found)
            except TabmindError as error:
                raise TabmindError(f"In chat {number}: {error}") from error
            if tree["messages"]:
                found.trees.append(tree)
            else:
                found.left_out["empty chat"] += 1
    if not (found.trees or found.files):
        raise TabmindError("It holds no messages.")
    return found


def _check(number: int, most: int, unit: str) -> None:
    if number > most:
        raise TabmindError(f"It holds more than the {most:,} {unit} that one import takes. Split it.")


def _length(value: Any) -> int:
    held = value.get("mapping") or value.get("messages") if isinstance(value, dict) else value
    return len(held) if isinstance(held, list | dict) else 0


def _documents(file: IO[bytes]) -> Iterator[bytes]:
    size = file.seek(0, io.SEEK_END)
    file.seek(0)
    if file.read(2) != b"PK":
        _check(size, MAX_BYTES, "bytes")
        file.seek(0)
        yield file.read()
        return
    try:
        with zipfile.ZipFile(file) as zipped:
            members = [member for member in zipped.infolist() if _IN_ZIP.fullmatch(member.filename)]
            if not members:
                raise TabmindError(f"This zip has no conversations.json. {_KINDS}")
            _check(sum(member.file_size for member in members), MAX_BYTES, "bytes")
            for member in members:
                if member.compress_type not in {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
                    raise TabmindError("This zip has an unusual compression. Unpack it, and import conversations.json.")
                with zipped.open(member) as opened:
                    yield opened.read(member.file_size)  # with no size, a false one would be inflated whole
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as error:
        raise TabmindError(f"This zip is damaged or encrypted ({error}).") from error


def _parse(content: bytes) -> Any:
    """JSON Lines are read as a list."""
    try:
        text = content.decode(json.detect_encoding(content), "surrogatepass")
        if not text.strip():
            raise TabmindError("It is empty.")
        try:
            return read_json(text)
        except json.JSONDecodeError as error:
            if error.msg != "Extra data" or "\n" in text[: error.pos].strip():
                raise
        return read_json("[" + re.sub(r"(?<=\S)([^\S\n]*+\n\s*+)(?=\S)", r",\1", text) + "]")
    except UnicodeDecodeError as error:
        raise TabmindError(f"It is not UTF-8 text (at byte {error.start:,}). {_KINDS}") from error
    except ValueError as error:
        raise TabmindError(f"It is not valid JSON: {error}. {_KINDS}") from error


def _conversations(value: Any, found: Found) -> tuple[Callable[[Any, Found], Tree], list[Any]]:
    if isinstance(value, dict) and value.get("format") == archive.NAME:
        return archive.read, archive.read_envelope(value, found)
    values = value if isinstance(value, list) else [value]
    match values:
        case [{"mapping": _}, *_]:
            return chatgpt.read, values
        case [{"role": _}, *_]:
            return openai_list.read, [values]
        case [] | [{"messages": _} | list(), *_]:
            return openai_list.read, values
    raise TabmindError(f"It is JSON of another kind. {_KINDS}")
