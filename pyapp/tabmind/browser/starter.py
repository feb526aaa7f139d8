"""Starts a stored variant on its device, and checks that it computes rightly there."""

import json
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from tabmind.browser.bridge import JsError, JsObject, PageBackend, PageTokenizer, explain
from tabmind.browser.control import Control
from tabmind.errors import InvalidNumbers, TabmindError
from tabmind.loading import known_answers
from tabmind.loading.offer import Offer
from tabmind.loading.plan import Plan
from tabmind.loading.setbacks import is_out_of_memory
from tabmind.manifest import TEXT_FILES, Manifest
from tabmind.model import Model
from tabmind.prompt.vocabulary import Vocabulary

# Streaming costs a round trip to storage for each tensor, and saves memory that only a larger model would miss.
_READ_WHOLE_BYTES = 128 * 2**20
_AS_PUBLISHED = "This model's graph runs as it was published, without the fast path, so replies are slower."
_UNCAPTURED = "Graph capture does not work on this GPU, so replies are slower."


class WrongNumbers(TabmindError):
    pass


@dataclass(frozen=True)
class Started:
    engine: JsObject
    slowdown: str  # what to say if it is not on the fast path
    proven: bool  # its first choice of graph passed the known-answer check


@dataclass
class Starter:
    host: JsObject
    offer: Offer
    manifest: Manifest
    control: Control
    trusted: bool  # the variant passed the known-answer check on this adapter, and has not failed since the page loaded

    async def read_model(self) -> Model:
        self.control.proceed("Reading the tokenizer")
        tokenizer = await self.host.readTokenizer(await self._open("tokenizer.json"))
        vocabulary = Vocabulary(
            json.loads(tokenizer.addedTokens), tokenizer.unusedId, partial(PageTokenizer, tokenizer)
        )
        names = [name for name in TEXT_FILES if name != "tokenizer.json" and self.manifest.file(name)]
        return Model({name: await (await self._open(name)).text() for name in names}, vocabulary)

    async def start(self, plan: Plan, known: dict[str, Any] | None) -> Started:
        manifest = self.manifest
        capture = plan.precision != "cpu" and manifest.graph != manifest.published_graph
        try:
            engine = await self._start_graph(manifest.graph, plan, known, capture=capture)
            proven = known is not None
        except (JsError, WrongNumbers, InvalidNumbers) as error:
            if not capture or is_out_of_memory(explain(error)):
                raise
            engine = await self._start_graph(manifest.published_graph or manifest.graph, plan, known, capture=False)
            proven = False  # this says nothing of the fast path, which the next load tries and checks again
        if not engine.meetsContract:
            return Started(engine, _AS_PUBLISHED, proven)
        return Started(engine, "" if engine.captured or plan.precision == "cpu" else _UNCAPTURED, proven)

    async def _open(self, path: str) -> JsObject:
        file = self.manifest.file(path)
        if file is None:
            raise TabmindError(f"{self.offer.name} has no {path}, which a chat model needs.")
        return await self.host.store.open(self.offer.name, file.sha256)

    async def _start_graph(self, graph: str, plan: Plan, known: dict[str, Any] | None, *, capture: bool) -> JsObject:
        self.control.proceed("Starting the model")
        files = self.host.newFileMap()
        for shard in self.manifest.shards:
            files.set(str(PurePosixPath(shard).relative_to(PurePosixPath(graph).parent)), await self._open(shard))
        settings = {
            "precision": plan.precision,
            "capacity": plan.context,
            "capture": capture,
            "readWhole": self.manifest.size <= _READ_WHOLE_BYTES,
            "kvHeads": self.offer.shape.num_key_value_heads,
            "headSize": self.offer.shape.head_dim,
        }
        engine = await self.host.openEngine(await self._open(graph), files, json.dumps(settings))
        try:
            await self._check(PageBackend(engine), known)
            self.control.proceed("Starting the model")
        except BaseException:
            await engine.close()
            raise
        return engine

    async def _check(self, backend: PageBackend, known: dict[str, Any] | None) -> None:
        if self.trusted and self.control.is_awaited() and backend.can_rewind:  # the reply will prove the graph
            await backend.read_cache(0, 1)  # a failed allocation shows only once the GPU has answered
            return
        if known is None:  # two steps still prove that the graph runs
            await backend.forward([0], 0)
            if np.isnan(await backend.forward([0], 1)).any():
                raise InvalidNumbers
            return
        self.control.proceed("Checking the GPU's arithmetic")
        if await known_answers.deviation(backend, known) > known_answers.TOLERANCE:
            raise WrongNumbers("your GPU gave wrong numbers in a known-answer check")
