"""Files within limits, in which every change can be undone."""

import asyncio
import hashlib
import io
import json
import secrets
import time
import zipfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Literal, Protocol

from tabmind.errors import TabmindError
from tabmind.workspace.changes import Change, describe_change
from tabmind.workspace.paths import clean_path

MAX_FILES = 2_000
MAX_BYTES = 100 * 10**6
_UNDO_STEPS = 500
_UNDO_BYTES = 2 * MAX_BYTES
_UNDO_FORMAT = 1

# "derived" holds what was worked out from a file, under "<path>\0<name>". The storage drops it when the file changes.
Area = Literal["files", "undo", "derived"]


class Storage(Protocol):
    async def sizes(self, area: Area) -> dict[str, int]: ...

    async def get(self, area: Area, key: str) -> bytes | None: ...

    async def put(self, entries: Sequence[tuple[Area, str, bytes | None]]) -> None:
        """All of them or none. None deletes."""


class Workspace:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
        self._writing = asyncio.Lock()

    async def sizes(self) -> dict[str, int]:
        return dict(sorted((await self._storage.sizes("files")).items()))

    async def read(self, given: str) -> bytes:
        content = await self._storage.get("files", clean_path(given))
        if content is None:
            raise TabmindError(f"There is no file {given}.")
        return content

    async def change(self, files: Mapping[str, bytes | None]) -> Change:
        """Write, or with None delete, all of `files` or none."""
        async with self._writing:
            return await self._change({clean_path(path): content for path, content in files.items()})

    async def add(self, given: str, content: bytes) -> str:
        """Store a file without replacing another, and give its path: "a (2).txt" if "a.txt" is taken."""
        wanted = PurePosixPath(clean_path(given))
        async with self._writing:
            sizes, path, number = await self.sizes(), str(wanted), 1
            while path in sizes and (sizes[path] != len(content) or await self.read(path) != content):
                number += 1
                path = clean_path(str(wanted.with_stem(f"{wanted.stem} ({number})")))
            await self._change({path: content})
        return path

    async def derived(self, path: str, name: str) -> bytes | None:
        return await self._storage.get("derived", f"{clean_path(path)}\0{name}")

    async def keep_derived(self, path: str, name: str, content: bytes) -> bool:
        """False if the file has been deleted meanwhile."""
        async with self._writing:
            if exists := clean_path(path) in await self.sizes():
                with suppress(TabmindError):  # with a full disk, it is worked out again next time
                    await self._storage.put([("derived", f"{clean_path(path)}\0{name}", content)])
            return exists

    async def undo(self, change_id: str) -> Change:
        async with self._writing:
            record = await self._storage.get("undo", change_id)
            if record is None:
                raise TabmindError("This change is too old to undo.")
            restored = {}
            with zipfile.ZipFile(io.BytesIO(record)) as archive:
                for index, file in enumerate(json.loads(archive.read("index.json"))["files"]):
                    path, before = file["path"], archive.read(str(index)) if file["existed"] else None
                    current = await self._storage.get("files", path)
                    if current != before and _digest(current) != file["after"]:
                        raise TabmindError(f"{path} has changed since. Undo its later changes first.")
                    restored[path] = before
            return await self._change(restored)

    async def zipped(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in await self.sizes():
                archive.writestr(path, await self.read(path))
        return buffer.getvalue()

    async def _change(self, files: dict[str, bytes | None]) -> Change:
        _check_limits(await self.sizes(), files)
        before = {path: await self._storage.get("files", path) for path in files}
        files = {path: content for path, content in files.items() if content != before[path]}
        change = Change(
            f"{time.time_ns():020}-{secrets.token_hex(4)}",
            tuple(describe_change(path, before[path], content) for path, content in files.items()),
        )
        if files:
            record = _undo_record(before, files)
            entries: list[tuple[Area, str, bytes | None]] = [("files", *file) for file in files.items()]
            entries += [("undo", key, None) for key in _expired(await self._storage.sizes("undo"), len(record))]
            await self._storage.put([*entries, ("undo", change.id, record)])
        return change


def check_size(sizes: Collection[int]) -> None:
    if len(sizes) > MAX_FILES or sum(sizes) > MAX_BYTES:
        raise TabmindError(
            f"The workspace holds at most {MAX_FILES:,} files and {MAX_BYTES // 10**6} MB, so nothing was changed."
        )


def _check_limits(sizes: dict[str, int], files: Mapping[str, bytes | None]) -> None:
    sizes = {path: size for path, size in sizes.items() if path not in files}
    sizes |= {path: len(content) for path, content in files.items() if content is not None}
    check_size(sizes.values())
    if clashes := sizes.keys() & {str(folder) for path in sizes for folder in PurePosixPath(path).parents}:
        raise TabmindError(f"{min(clashes)} can't be both a file and a folder, so nothing was changed.")


def _digest(content: bytes | None) -> str | None:
    return None if content is None else hashlib.sha256(content).hexdigest()


def _undo_record(before: Mapping[str, bytes | None], after: Mapping[str, bytes | None]) -> bytes:
    files = [{"path": path, "existed": before[path] is not None, "after": _digest(after[path])} for path in after]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("index.json", json.dumps({"format": _UNDO_FORMAT, "files": files}))
        for index, path in enumerate(after):
            archive.writestr(str(index), before[path] or b"")
    return buffer.getvalue()


def _expired(sizes: Mapping[str, int], used: int) -> list[str]:
    newest_first = sorted(sizes, reverse=True)
    for kept, key in enumerate(newest_first, 1):
        used += sizes[key]
        if kept >= _UNDO_STEPS or used > _UNDO_BYTES:
            return newest_first[kept - 1 :]
    return []
