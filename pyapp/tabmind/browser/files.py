"""The workspace in the page: its storage, and what the file panel asks of it."""

import json
import site
from collections.abc import Sequence
from importlib import invalidate_caches
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pyodide.ffi import to_js
from pyodide.http import pyfetch

from tabmind.browser.bridge import JsError, JsObject, explain
from tabmind.errors import TabmindError
from tabmind.workspace.changes import Change
from tabmind.workspace.workspace import Area, check_size

if TYPE_CHECKING:
    from tabmind.browser.services import Services


async def bytes_of(blob: JsObject) -> bytes | None:
    return None if blob is None else bytes((await blob.arrayBuffer()).to_bytes())


async def add_pdf_library() -> None:
    """It is left out of start-up. The service worker has a copy, so this works offline."""
    if find_spec("pypdf") is None:
        try:
            response = await pyfetch("python/pdf.zip")
            response.raise_for_status()
            await response.unpack_archive(extract_dir=site.getsitepackages()[0], format="zip")
        except (OSError, JsError) as error:
            raise TabmindError("The PDF reader could not be fetched. Check your connection, or reload.") from error
        invalidate_caches()


class PageStorage:
    def __init__(self, store: JsObject) -> None:
        self._store = store

    async def sizes(self, area: Area) -> dict[str, int]:
        return dict(json.loads(await self._store.sizes(area)))

    async def get(self, area: Area, key: str) -> bytes | None:
        return await bytes_of(await self._store.get(area, key))

    async def put(self, entries: Sequence[tuple[Area, str, bytes | None]]) -> None:
        try:
            await self._store.put(to_js(entries))
        except JsError as error:
            raise TabmindError(f"The browser could not store this ({explain(error)}). Free some space.") from error


class Files:
    def __init__(self, services: "Services") -> None:
        self._workspace = services.workspace

    async def change(self, entries: JsObject, signal: JsObject) -> Change:
        blobs = {path: blob for path, blob in entries}  # noqa: C416
        check_size([blob.size for blob in blobs.values() if blob is not None])
        return await self._workspace.change({path: await bytes_of(blob) for path, blob in blobs.items()})

    async def undo(self, change_id: str, signal: JsObject) -> Change:
        return await self._workspace.undo(change_id)

    async def zip(self, values: None, signal: JsObject) -> bytes:
        return await self._workspace.zipped()
