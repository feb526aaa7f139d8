"""Attached files in the page: reading them for the composer, and putting them into a reply's prompt."""

import asyncio
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

from tabmind.browser.bridge import Cancelled, JsError, JsObject
from tabmind.browser.embedder import open_embedder
from tabmind.browser.files import bytes_of
from tabmind.browser.services import Services
from tabmind.documents.finder import Finder
from tabmind.documents.grounding import Grounding
from tabmind.documents.indexing import Indexer
from tabmind.documents.library import attach
from tabmind.documents.records import Attachment, Passage
from tabmind.errors import TabmindError
from tabmind.model import Model
from tabmind.workspace.workspace import MAX_BYTES


@dataclass(frozen=True)
class FileProgress:
    ticket: str
    text: str


@dataclass(frozen=True)
class Indexing:
    text: str  # empty once it has ended


@dataclass(frozen=True)
class Reading:
    text: str


@dataclass(frozen=True)
class PassagesFound:
    passages: list[Passage]


class Documents:
    def __init__(self, services: Services) -> None:
        self._workspace, self._tell = services.workspace, services.tell

        def report(text: str) -> None:
            self._tell(Indexing(text))

        self._indexer = Indexer(self._workspace, partial(open_embedder, services.host, report), report)
        self._finder = Finder(self._workspace, self._indexer)
        self._one_at_a_time = asyncio.Lock()

    async def attach(self, values: JsObject, signal: JsObject) -> Attachment | None:
        def report(text: str) -> None:
            if signal.aborted:
                raise Cancelled
            self._tell(FileProgress(values.ticket, text))

        file = values.file
        if file.size > MAX_BYTES:
            raise TabmindError(f"{file.name} is too large: the workspace holds {MAX_BYTES // 10**6} MB in all.")
        try:
            async with self._one_at_a_time:
                report("Reading…")
                attachment = await attach(self._workspace, file.name, await _content_of(file), report)
                if not attachment.text:
                    self._indexer.start([await self._finder.index_of(attachment, report)])
                return attachment
        except Cancelled:
            return None

    async def pause(self, values: None, signal: JsObject) -> None:
        self._indexer.pause()

    async def ground(
        self, messages: list[dict[str, Any]], model: Model, capacity: int, stop: asyncio.Event
    ) -> list[dict[str, Any]]:
        told = None

        def report(text: str) -> None:
            nonlocal told
            if stop.is_set():
                raise Cancelled
            if text != told:
                self._tell(Reading(f"Searching your files… {text}".strip()))
            told = text

        vocabulary = model.vocabulary
        grounding = Grounding(lambda text: len(vocabulary.encode(vocabulary.escape(text), continuing=True)), capacity)
        if passages := await grounding.search(messages, self._finder, report):
            self._tell(PassagesFound(passages))
            messages = [*messages[:-1], messages[-1] | {"passages": list(map(asdict, passages))}]
        return [message | {"content": grounding.render(message)} for message in messages]


async def _content_of(file: JsObject) -> bytes:
    try:
        return await bytes_of(file) or b""
    except JsError as error:
        raise TabmindError(f"{file.name} could not be opened. If it is a folder, attach the files in it.") from error
