"""The embedding model in the page."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from pyodide.ffi import create_proxy, to_js

from tabmind.browser.bridge import JsError, JsObject, PageTokenizer, explain
from tabmind.browser.shelf import Shelf, bytes_present
from tabmind.documents.embedding import MANIFEST, NAME, Embedder, Vectors
from tabmind.errors import TabmindError

_ASKING_SECONDS = 5


async def open_embedder(host: JsObject, report: Callable[[str], None]) -> Embedder:
    try:
        module = await host.importModule("documents/embedder.js")
        files = await _fetch(host, module, report)
    except JsError as error:
        raise TabmindError(f"The search model could not be downloaded: {explain(error)}") from error
    try:
        tokenizer = PageTokenizer(await host.readTokenizer(files["tokenizer.json"]), [])
    except JsError as error:
        raise await _failure(host, error) from error
    run_in_worker, turn, failed = module.startEmbedder(files[MANIFEST.graph]), asyncio.Lock(), None

    async def run(tokens: list[int]) -> Vectors:
        nonlocal failed
        async with turn:
            try:
                if not failed:
                    return np.frombuffer((await run_in_worker(to_js(tokens))).to_bytes(), np.float32)
            except JsError as error:
                failed = await _failure(host, error)
            raise failed

    return Embedder(tokenizer.encode, run)


async def _fetch(host: JsObject, module: JsObject, report: Callable[[str], None]) -> dict[str, JsObject]:
    if bytes_present(MANIFEST, await Shelf(host.store).sizes(NAME)) < MANIFEST.size:
        await _check_offered(host)

    def on_progress(done: int) -> None:
        report(f"Downloading a model to search long files, once: {done / 1e6:.0f} of {MANIFEST.size / 1e6:.0f} MB")

    controller, progress, files = host.newAbortController(), create_proxy(on_progress), {}
    try:
        for file in MANIFEST.files:
            url = host.resolve(f"models/{NAME}/{file.path}")
            files[file.path] = await module.fetchFile(url, file.size, file.sha256, controller.signal, progress)
    finally:
        controller.abort()
        progress.destroy()
    return files


async def _check_offered(host: JsObject) -> None:
    """A download would retry for a while, and a question is waiting."""
    try:
        answer = await host.request("GET", f"models/{NAME}/manifest.json", _ASKING_SECONDS)
    except JsError as error:
        raise TabmindError("The search model needs a connection the first time.") from error
    if answer.status != 200:
        raise TabmindError("This site does not have the search model.")


async def _failure(host: JsObject, error: Exception) -> TabmindError:
    """The stored copy may be damaged, so the next search fetches it again."""
    with suppress(JsError):
        await host.store.remove(NAME)
    return TabmindError(f"The search model failed: {explain(error)}")
