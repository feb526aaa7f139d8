"""Finds the passages of attached files that bear on a question."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from tabmind.documents.document import Document, Report
from tabmind.documents.index import Index, Queries, rank
from tabmind.documents.indexing import Indexer
from tabmind.documents.library import open_document
from tabmind.documents.records import Attachment, Passage
from tabmind.errors import TabmindError
from tabmind.workspace.workspace import Workspace

PATIENCE_SECONDS = 10
_REMEMBERED_PASSAGES = 20_000


@dataclass(frozen=True)
class Found:
    ranked: list[Passage]
    openings: list[Passage]  # each file's first
    notes: dict[str, str]  # by path
    lost: list[Passage]  # one for each file that could not be searched


class Finder:
    def __init__(self, workspace: Workspace, indexer: Indexer) -> None:
        self._workspace, self._indexer = workspace, indexer
        self._indexes: dict[tuple[str, str], Index] = {}

    async def index_of(self, file: Attachment, report: Report) -> Index:
        """Of the file as it is now. A short one that has changed or gone is searched as the chat has kept it."""
        try:
            sha256, document = await open_document(self._workspace, file.path, report)
        except TabmindError:
            if not file.text:
                raise
            sha256 = ""
        if file.text and (not sha256 or sha256 != file.sha256):
            return await Index.of(file.path, "", Document([file.text]), report)
        key = file.path, sha256
        index = self._indexes.pop(key, None) or await Index.of(*key, document, report)
        while sum(len(other.passages) for other in self._indexes.values()) > _REMEMBERED_PASSAGES:
            del self._indexes[next(iter(self._indexes))]
        self._indexes[key] = index
        return index

    async def find(self, files: Sequence[Attachment], queries: Queries, report: Report) -> Found:
        indexes, lost, notes = [], [], {}
        for file in files:
            try:
                indexes.append(index := await self.index_of(file, report))
                changed = index.sha256 not in {"", file.sha256}
                notes[file.path] = f"{file.path} has changed since it was attached. " * changed
            except TabmindError as error:
                lost.append(Passage(file.path, note=f"{file.path} could not be searched. {error}"))
        ranked, caveat = await self._rank(indexes, queries, report) if indexes else ([], "")
        openings = [passage for index in indexes for passage in index.passages[:1]]
        return Found(ranked, openings, {path: (note + caveat).strip() for path, note in notes.items()}, lost)

    async def _rank(self, indexes: list[Index], queries: Queries, report: Report) -> tuple[list[Passage], str]:
        indexer, deadline = self._indexer, time.monotonic() + PATIENCE_SECONDS
        indexer.start(indexes)

        def is_ready() -> bool:
            return indexer.embedder is not None and all(index.is_embedded for index in indexes)

        while indexer.is_busy and not is_ready() and time.monotonic() < deadline:
            report("")
            await asyncio.sleep(0.05)
        if indexer.embedder:
            caveat = "" if is_ready() else "Searched mostly by keywords, as indexing had not finished."
            try:
                return await rank(indexes, queries, indexer.embedder), caveat
            except TabmindError as error:
                indexer.fail(error)
        cause = indexer.failure or "The search model had not arrived yet."
        return await rank(indexes, queries, None), f"Searched by keywords only. {cause}"
