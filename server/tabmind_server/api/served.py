"""The models that the API offers, by name, each with its pool."""

import asyncio
import time
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from tabmind.documents.embedding import Embedder
from tabmind.errors import TabmindError
from tabmind.openai.errors import ApiError
from tabmind.openai.shapes import Json
from tabmind_export.progress import ignore
from tabmind_server.api.pool import Pool
from tabmind_server.models.embedder import StoredEmbedder
from tabmind_server.models.jobs import Jobs
from tabmind_server.models.prepare import PULL
from tabmind_server.models.store import StoredModel

if TYPE_CHECKING:
    from tabmind_server.api.speaker import Speaker

_POLL_SECONDS = 0.25


class Served:
    def __init__(self, models: Sequence[StoredModel], jobs: Jobs) -> None:
        self._models, self._embedder, self._jobs = models, StoredEmbedder(), jobs
        self._started = int(time.time())
        self.pools = {
            model.name: Pool(model.name, model.entry, partial(_open_speaker, model), partial(self._fetch, model))
            for model in models
        }
        self.embedding = Pool(self._embedder.name, self._embedder.entry, _open_embedder)

    def load_minimums(self) -> None:
        for pool in self.pools.values():
            pool.grow()

    def chat_model(self, name: str) -> StoredModel:
        return _find(name, self._models)

    def check_embedder(self, name: str) -> None:
        _find(name, [self._embedder])

    def cards(self) -> list[Json]:
        return [self.card(model.name) for model in (*self._models, self._embedder)]

    def card(self, name: str) -> Json:
        model = _find(name, [*self._models, self._embedder])
        status = (self.embedding if model is self._embedder else self.pools[model.name]).status()
        return {"id": model.name, "object": "model", "created": self._started, "owned_by": "tabmind", "status": status}

    async def _fetch(self, model: StoredModel) -> None:
        """As the page's own job, so the two share one download, and it ends with the server."""
        await asyncio.to_thread(self._jobs.start, model, PULL)
        while (job := await asyncio.to_thread(self._jobs.status, model, PULL))["state"] == "running":
            await asyncio.sleep(_POLL_SECONDS)
        if job["state"] != "done":
            raise TabmindError(job["error"])


def _find(name: str, models: Sequence[StoredModel]) -> StoredModel:
    """No name means the first. Only these models can be named, so a request fetches nothing else."""
    alike = (model for model in models if name.lower() in {"", model.name.lower(), model.entry.source.lower()})
    if found := next((model for model in models if model.name == name), None) or next(alike, None):
        return found
    reason = f"{name[:100]!r} is not served here. Use one of: {', '.join(model.name for model in models) or 'none'}."
    raise ApiError(reason, "model", status=404, code="model_not_found")


def _open_speaker(model: StoredModel) -> "Speaker":
    from tabmind_server.api.speaker import Speaker  # the server starts without onnxruntime

    return Speaker(model)


def _open_embedder() -> Embedder:
    from tabmind_server.native.embedder import open_embedder

    return open_embedder(ignore)
