"""`tabmind.decoding.saved.Storage` on web/storage/kv.js."""

import json

from pyodide.ffi import to_js

from tabmind.browser.bridge import JsObject
from tabmind.browser.files import bytes_of


class KvStorage:
    def __init__(self, store: JsObject) -> None:
        self._store = store

    async def get(self, conversation: str, name: str) -> bytes | None:
        return await bytes_of(await self._store.get(conversation, name))

    async def put(self, conversation: str, name: str, content: bytes) -> None:
        await self._store.put(conversation, name, to_js(content))

    async def names(self, conversation: str) -> list[str]:
        return list(await self._store.names(conversation))

    async def remove(self, conversation: str, names: list[str] | None) -> None:
        await self._store.forget(conversation, to_js(names))

    async def sizes(self) -> dict[str, int]:
        return dict(json.loads(await self._store.sizes()))

    async def free_bytes(self) -> int:
        return int(await self._store.freeBytes())
