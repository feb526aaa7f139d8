"""The embedding model in the page."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from pyodide.ffi import create_proxy, to_js

from tabmind.browser.bridge import JsError, JsObject, PageTokenizer, explain
from tabmind.browser.shelf import Shelf
from tabmind.documents.embedding import MANIFEST, NAME, Embedder, Vectors
from tabmind.errors import TabmindError

_ASKING_SECONDS = 3


async def open_embedder(host: JsObject, report: Callable[[str], None]) -> Embedder:
    try:
        await _download(host, report)
        files = {file.path: await host.store.open(NAME, file.sha256) for file in MANIFEST.files}
        module = await host.importModule("documents/embedder.js")
    except JsError as error:
        raise TabmindError(f"The search model could not be downloaded: {explain(error)}") from error
    try:
        tokenizer = PageTokenizer(await host.readTokenizer(files["tokenizer.json"]), [])
    except JsError as error:
        raise await _failure(host, error) from error
    run_in_worker, turn = module.startEmbedder(files[MANIFEST.graph]), asyncio.Lock()

    async def run(tokens: list[int]) -> Vectors:
        try:
            async with turn:
                return np.frombuffer((await run_in_worker(to_js(tokens))).to_bytes(), np.float32)
        except JsError as error:
            raise await _failure(host, error) from error

    return Embedder(tokenizer.encode, run)


async def _download(host: JsObject, report: Callable[[str], None]) -> None:
    sizes = await Shelf(host.store).sizes(NAME)
    if all(sizes.get(file.sha256) == file.size for file in MANIFEST.files):
        return
    await _check_offered(host)

    def on_progress(done: int, hindrance: str = "") -> None:
        amount = f"{done / 1e6:.0f} of {MANIFEST.size / 1e6:.0f} MB"
        report(f"Downloading a model to search long files, once: {amount}. {hindrance}".strip())

    on_progress(0)
    controller, progress = host.newAbortController(), create_proxy(on_progress)
    try:
        for file in MANIFEST.files:
            url = host.resolve(f"models/{NAME}/{file.path}")
            await host.download(NAME, url, file.size, file.sha256, progress, controller.signal)
    finally:
        controller.abort()
        progress.destroy()


async def _check_offered(host: JsObject) -> None:
    """A download would retry for a long time, and a question may be waiting."""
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
