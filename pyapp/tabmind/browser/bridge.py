"""Values and errors that cross between Python and web/worker.js."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from pyodide.ffi import JsException, to_js

from tabmind.backend import Logits
from tabmind.errors import TabmindError

# The object that web/worker.js passes in, or anything reached through it.
JsObject = Any
JsError: type[Exception] = JsException


class Cancelled(Exception):
    """The user pressed Cancel or Stop."""


def as_json(event: Any) -> str:
    return json.dumps({"type": type(event).__name__, **asdict(event)})


def explain(error: Exception) -> str:
    if isinstance(error, TabmindError):
        return str(error)
    return str(getattr(error, "message", None) or repr(error))


async def abortable(host: JsObject, function: JsObject, *values: object) -> Any:
    """Cancelling the Python task aborts the JavaScript one."""
    controller = host.newAbortController()
    try:
        return await function(*values, controller.signal)
    except JsError as error:
        raise TabmindError(explain(error)) from error
    finally:
        controller.abort()


async def ask_page(host: JsObject, name: str, values: object) -> Any:
    return await abortable(host, host.askPage, name, json.dumps(values))


class PageBackend:
    def __init__(self, engine: JsObject) -> None:
        self._engine, self._forward = engine, engine.forward
        self.capacity: int = engine.capacity
        self.can_rewind: bool = engine.canRewind
        self.max_rows: int = engine.maxRows

    async def forward(self, tokens: Sequence[int], position: int) -> Logits:
        return _as_logits(await self._forward(to_js(tokens), position, 1))

    async def forward_rows(self, tokens: Sequence[int], position: int) -> Sequence[Logits]:
        return list(_as_logits(await self._forward(to_js(tokens), position, len(tokens))).reshape(len(tokens), -1))

    async def read_cache(self, start: int, count: int) -> bytes:
        return bytes((await self._engine.readCache(start, count)).to_bytes())

    async def write_cache(self, start: int, count: int, values: memoryview) -> None:
        self._engine.writeCache(start, count, to_js(values))


def _as_logits(values: JsObject) -> Logits:
    logits = np.empty(values.length, np.float32)
    values.assign_to(logits)
    return logits


class PageTokenizer:
    def __init__(self, file: JsObject, added_tokens: list[dict[str, Any]]) -> None:
        tokenizer = file.build(json.dumps(added_tokens))
        self._encode, self._decode, self._pieces = tokenizer.encode, tokenizer.decode, tokenizer.pieces

    def encode(self, text: str) -> list[int]:
        return list(self._encode(text).to_memoryview())

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._decode(to_js(ids)))

    def pieces(self) -> list[str]:
        return list(json.loads(self._pieces()))
