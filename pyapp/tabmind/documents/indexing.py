"""Embeds files in the background, so that a question never waits long for it."""

import asyncio
from collections.abc import Awaitable, Callable

import numpy as np

from tabmind.documents.embedding import Embedder
from tabmind.documents.index import Index
from tabmind.errors import TabmindError
from tabmind.workspace.workspace import Workspace

_BLOCK = 32


class Indexer:
    def __init__(
        self, workspace: Workspace, open_embedder: Callable[[], Awaitable[Embedder]], report: Callable[[str], None]
    ) -> None:
        """`report` hears an empty text when the work ends."""
        self._workspace, self._open_embedder, self._report = workspace, open_embedder, report
        self._waiting: list[Index] = []
        self._job: asyncio.Future[None] | None = None
        self.embedder: Embedder | None = None
        self.failure = ""

    @property
    def is_busy(self) -> bool:
        return self._job is not None and not self._job.done()

    def start(self, indexes: list[Index]) -> None:
        """These go next."""
        self._waiting = [index for index in dict.fromkeys(indexes + self._waiting) if not index.is_embedded]
        if not self.is_busy:
            self._job = asyncio.ensure_future(self._work())

    def pause(self) -> None:
        self._waiting = []
        if self._job:
            self._job.cancel()

    def fail(self, error: TabmindError) -> None:
        """The next start opens the embedder again."""
        self.embedder, self.failure = None, str(error)

    async def _work(self) -> None:
        self.failure = ""
        try:
            self.embedder = embedder = self.embedder or await self._open_embedder()
            while self._waiting:
                await self._embed(self._waiting.pop(0), embedder)
        except TabmindError as error:
            self._waiting = []
            self.fail(error)
        finally:
            self._report("")

    async def _embed(self, index: Index, embedder: Embedder) -> None:
        for start in range(0, len(index.passages), _BLOCK):
            block, name = index.vectors[start : start + _BLOCK], f"{index.sha256} vectors {start}"
            if kept := await self._workspace.derived(index.path, name):
                block[:] = np.frombuffer(kept, np.float16).reshape(block.shape)
                continue
            self._report(f"Indexing {index.path}: {start / len(index.passages):.0%}. You can ask already.")
            await index.embed(range(start, start + len(block)), embedder)
            block[:] = rounded = block.astype(np.float16)  # as it will be read back
            if index.sha256 and not await self._workspace.keep_derived(index.path, name, rounded.tobytes()):
                return
        index.is_embedded = True
