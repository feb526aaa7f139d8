"""Adds a file's conversations and workspace files to what is there: all or none, and over nothing."""

import hashlib
import itertools
import json
import re
import time
import uuid
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import IO, Protocol

from tabmind.conversations.reading import read_file
from tabmind.conversations.records import Tree, counted, title_of
from tabmind.errors import TabmindError
from tabmind.workspace.paths import clean_path
from tabmind.workspace.workspace import Workspace

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_NAMED = 3


class Store(Protocol):
    async def dates(self) -> dict[str, float]:
        """When each conversation last changed, by its id."""

    async def add(self, trees: list[Tree]) -> None:
        """All of them or none."""


async def import_file(name: str, file: IO[bytes], store: Store, workspace: Workspace) -> str:
    """Returns what it did, for the user."""
    try:
        found = read_file(file)
        trees = _new_trees(found.trees, await store.dates())
        files, renamed = await _new_files(found.files, workspace)
        change = await workspace.change(files)
        try:
            await store.add(trees)
        except TabmindError:
            if files:
                await workspace.undo(change.id)
            raise
    except TabmindError as error:
        raise TabmindError(f"Nothing was imported from {name}. {error}") from error
    except MemoryError as error:
        raise TabmindError(f"Nothing was imported from {name}. It is too large for this device's memory.") from error

    with_files = f" and {counted(len(files), 'file')}" if files else ""
    report = [f"Imported {counted(len(trees), 'chat')}{with_files}."]
    if known := len(found.trees) - len(trees):
        report.append(f"Already here: {counted(known, 'chat')}.")
    if renamed:
        more = f" and {len(renamed) - _NAMED:,} more" * (len(renamed) > _NAMED)
        report.append(f"Your files stay, and those that differ came as {', '.join(renamed[:_NAMED])}{more}.")
    if left_out := +found.left_out:
        report.append(f"Left out: {', '.join(counted(number, noun) for noun, number in left_out.items())}.")
    return "\n".join(report)


def _new_trees(trees: list[Tree], dates: dict[str, float]) -> list[Tree]:
    """A chat keeps its id if that is free. Else its id comes from its content, so a second import adds nothing."""
    new, now = [], time.time_ns() // 10**6
    for tree in trees:
        own_id, title = tree["id"], title_of(tree)
        is_sound = isinstance(own_id, str) and _UUID.fullmatch(own_id)
        if is_sound and own_id in dates:
            if dates[own_id] == tree["updated"] or not tree["updated"]:
                continue
            title += " (imported)"
        if not is_sound or own_id in dates:
            own_id = str(uuid.UUID(bytes=hashlib.sha256(json.dumps(tree).encode()).digest()[:16]))
        if own_id not in dates:
            dates[own_id] = tree["updated"] or now
            new.append(_with_id(tree, own_id) | {"title": title, "updated": dates[own_id]})
    return new


def _with_id(tree: Tree, own_id: str) -> Tree:
    """Messages of all chats share one store, so a file never chooses their keys. These sort in the file's order."""
    ids = {None: None} | {message["id"]: f"{own_id}.{place:06}" for place, message in enumerate(tree["messages"])}
    messages = [
        message | {"id": ids[message["id"]], "parent": ids[message["parent"]], "conversation": own_id}
        for message in tree["messages"]
    ]
    return tree | {"id": own_id, "leaf": ids[tree["leaf"]], "messages": messages}


async def _new_files(given: Mapping[str, bytes], workspace: Workspace) -> tuple[dict[str, bytes], list[str]]:
    files = {clean_path(path): content for path, content in given.items()}
    if len(files) < len(given):
        raise TabmindError("Two of its files have the same path.")
    present, new, renamed = await workspace.sizes(), {}, []
    for path, content in files.items():
        original = PurePosixPath(path)
        labels = itertools.chain([" (imported)"], (f" (imported {number})" for number in itertools.count(2)))
        others = (str(original.with_name(f"{original.stem}{label}{original.suffix}")) for label in labels)
        for place in itertools.chain([path], (other for other in others if other not in files)):
            if place not in present:
                new[place] = content
                renamed += [place] * (place != path)
                break
            if present[place] == len(content) and await workspace.read(place) == content:
                break
    return new, renamed
