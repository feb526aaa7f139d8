"""From a stored model to a chat on this machine."""

import json

from tabmind.chat import Chat
from tabmind.decoding.cache import PrefixCache
from tabmind.loading.shape import Shape
from tabmind.manifest import TEXT_FILES
from tabmind.model import Model
from tabmind_export.progress import Report
from tabmind_server.models.prepare import PULL, prepare
from tabmind_server.models.store import StoredModel
from tabmind_server.native.backend import NativeBackend
from tabmind_server.native.tokenizer import vocabulary_of


def open_chat(stored: StoredModel, report: Report, *, threads: int | None = None) -> Chat:
    """Fetches or exports the model if need be. Its sampling defaults include those of tabmind.toml."""
    prepare(stored, PULL, report)
    manifest = stored.require_manifest("q4f16")
    texts = {name: stored.locate(name).read_text(encoding="utf-8") for name in TEXT_FILES if manifest.file(name)}
    model = Model(texts, vocabulary_of(json.loads(texts["tokenizer.json"])))
    model.defaults = model.defaults.updated(stored.entry.sampling)
    backend = NativeBackend(manifest, stored.locate, Shape.from_config(model.config))
    backend.capacity = min(stored.entry.context or backend.capacity, backend.capacity)
    return Chat(model, PrefixCache(backend, stored.entry.prefill_batch))
