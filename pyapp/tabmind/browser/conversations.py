"""Import and export, as the sidebar asks for them. Text crosses as JSON, which carries any string unchanged."""

import io
import json
from typing import TYPE_CHECKING, Any

from js import FileReaderSync

from tabmind.browser.bridge import JsError, JsObject, explain
from tabmind.conversations import archive, markdown, reading
from tabmind.conversations.importing import import_file
from tabmind.conversations.records import Tree, counted
from tabmind.errors import TabmindError

if TYPE_CHECKING:
    from tabmind.browser.services import Services


class BlobFile(io.RawIOBase):
    """Reads only the parts of a file that are asked for."""

    def __init__(self, blob: JsObject) -> None:
        self._blob, self._position = blob, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._blob.size)[whence])
        return self._position

    def readall(self) -> bytes:
        return self.read(max(0, self._blob.size - self._position))

    def readinto(self, buffer: Any) -> int:
        part = FileReaderSync.new().readAsArrayBuffer(self._blob.slice(self._position, self._position + len(buffer)))
        size: int = part.byteLength
        buffer[:size] = part.to_bytes()
        self._position += size
        return size


class PageChats:
    def __init__(self, host: JsObject, signal: JsObject) -> None:
        self._host, self._signal = host, signal

    async def dates(self) -> dict[str, float]:
        return dict(json.loads(await self._host.askPage("chatDates", "null", self._signal)))

    async def add(self, trees: list[Tree]) -> None:
        try:
            await self._host.askPage("addChats", json.dumps(trees), self._signal)
        except JsError as error:
            raise TabmindError(f"The browser could not store it ({explain(error)}). Free some space.") from error


class Conversations:
    def __init__(self, services: "Services") -> None:
        self._host, self._workspace = services.host, services.workspace

    async def take_in(self, file: JsObject, signal: JsObject) -> str:
        reader = io.BufferedReader(BlobFile(file))
        return await import_file(file.name, reader, PageChats(self._host, signal), self._workspace)

    async def as_json(self, text: str, signal: JsObject) -> dict[str, object]:
        trees = json.loads(text)
        files = {path: await self._workspace.read(path) for path in await self._workspace.sizes()}
        content = archive.write(trees, files)
        report = f"Exported {counted(len(trees), 'chat')} and {counted(len(files), 'workspace file')}."
        if len(content) > reading.MAX_BYTES:
            report += f"\nIt is over the {reading.MAX_BYTES // 10**6} MB that an import takes. Export chats one by one."
        return {"content": content, "report": report}

    async def as_markdown(self, text: str, signal: JsObject) -> dict[str, object]:
        branches = json.loads(text)
        return {"content": markdown.write(branches), "report": f"Exported {counted(len(branches), 'chat')}."}
