"""Serves a model's files, passing on those that are still arriving from its source."""

import re
import threading
from collections.abc import AsyncIterator
from concurrent.futures import Future
from pathlib import Path

import anyio
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from tabmind.manifest import ModelFile
from tabmind_server.http.files import file_response, media_type
from tabmind_server.models.download import size_of, unseal
from tabmind_server.models.store import StoredModel

_BLOCK_BYTES = 2**20
_POLL_SECONDS = 0.02
_HEADERS = {"Cache-Control": "no-cache", "Accept-Ranges": "bytes"}


class Mirror:
    def __init__(self) -> None:
        self._fetches: dict[Path, Future[None]] = {}

    async def respond(self, request: Request, model: StoredModel, file: ModelFile) -> Response:
        location = model.locate(file.path)
        if "Tabmind-Recheck" in request.headers and model.is_mirrored(file.path):  # the page found it damaged
            unseal(location)
        early = None if model.is_present(file) else await self._respond_early(request, model, file, location)
        return early or file_response(request, location, file.path, file.sha256, _HEADERS)

    async def _respond_early(
        self, request: Request, model: StoredModel, file: ModelFile, location: Path
    ) -> Response | None:
        """None once the file is whole: a range other than `bytes=N-` waits for that."""
        headers = _HEADERS | {"ETag": f'"{file.sha256}"', "Content-Type": media_type(file.path)}
        if request.method == "HEAD":
            return Response(headers=headers | {"Content-Length": str(file.size)})
        fetch = self._fetch(model, file, location)
        rest = re.fullmatch(r"bytes=(\d{1,15})-", request.headers.get("Range", "bytes=0-"))
        start = int(rest[1]) if rest and "If-Range" not in request.headers else file.size
        # Wait for the first byte, so that a refusal upstream can still be told in the status.
        while not fetch.done() and _readable(location, file) <= start:
            await anyio.sleep(_POLL_SECONDS)
        if fetch.done():
            return fetch.result()
        headers["Content-Length"] = str(file.size - start)
        if "Range" in request.headers:
            headers["Content-Range"] = f"bytes {start}-{file.size - 1}/{file.size}"
        return StreamingResponse(
            _follow(location, file, start, fetch), 206 if "Range" in request.headers else 200, headers
        )

    def _fetch(self, model: StoredModel, file: ModelFile, location: Path) -> Future[None]:
        fetch = self._fetches.get(location)
        if fetch and not fetch.done():
            return fetch
        started = self._fetches[location] = Future()

        def run() -> None:
            try:
                model.fetch(file)
                started.set_result(None)
            except Exception as error:
                started.set_exception(error)

        # A daemon, so that Ctrl+C needn't wait. The download resumes next time.
        threading.Thread(target=run, daemon=True).start()
        return started


def _readable(location: Path, file: ModelFile) -> int:
    """A file of full size is held back until its hash is checked, so that no client takes a bad file for whole."""
    size = size_of(location)
    return size if size < file.size else 0


async def _follow(location: Path, file: ModelFile, at: int, fetch: Future[None]) -> AsyncIterator[bytes]:
    def read(count: int) -> bytes:
        with location.open("rb") as opened:
            opened.seek(at)
            return opened.read(count)

    while at < file.size:
        if fetch.done():
            fetch.result()  # a failure cuts the connection
        available = (file.size if fetch.done() else _readable(location, file)) - at
        if available <= 0:
            await anyio.sleep(_POLL_SECONDS)
            continue
        block = await anyio.to_thread.run_sync(read, min(available, _BLOCK_BYTES))
        at += len(block)
        yield block
