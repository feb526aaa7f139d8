"""The workspace in the page: its storage, and what the file panel asks of it."""

import json
from collections.abc import Awaitable, Sequence
from dataclasses import asdict

from pyodide.ffi import to_js

from tabmind.browser.bridge import JsError, JsObject, explain
from tabmind.errors import TabmindError
from tabmind.workspace.changes import Change
from tabmind.workspace.workspace import Area, Workspace, check_size


async def _bytes_of(blob: JsObject) -> bytes | None:
    return None if blob is None else bytes((await blob.arrayBuffer()).to_bytes())


class PageStorage:
    def __init__(self, store: JsObject) -> None:
        self._store = store

    async def sizes(self, area: Area) -> dict[str, int]:
        return dict(json.loads(await self._store.sizes(area)))

    async def get(self, area: Area, key: str) -> bytes | None:
        return await _bytes_of(await self._store.get(area, key))

    async def put(self, entries: Sequence[tuple[Area, str, bytes | None]]) -> None:
        try:
            await self._store.put(to_js(entries))
        except JsError as error:
            raise TabmindError(f"The browser could not store this ({explain(error)}). Free some space.") from error


class FilePanel:
    """A change is answered in JSON, as a Python exception would reach the page as a traceback."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def change(self, entries: JsObject) -> str:
        return await _answer(self._change({path: blob for path, blob in entries}))  # noqa: C416

    async def undo(self, change_id: str) -> str:
        return await _answer(self._workspace.undo(change_id))

    async def zip(self) -> JsObject:
        return to_js(await self._workspace.zipped())

    async def _change(self, blobs: dict[str, JsObject]) -> Change:
        check_size([blob.size for blob in blobs.values() if blob is not None])
        return await self._workspace.change({path: await _bytes_of(blob) for path, blob in blobs.items()})


async def _answer(change: Awaitable[Change]) -> str:
    try:
        return json.dumps(asdict(await change))
    except (TabmindError, JsError) as error:
        return json.dumps({"error": explain(error)})
