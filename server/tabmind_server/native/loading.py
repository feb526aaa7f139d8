"""From a stored model to a chat on this machine."""

import json
import logging

import numpy as np

from tabmind.chat import Chat
from tabmind.decoding.cache import PrefixCache
from tabmind.errors import TabmindError
from tabmind.loading.shape import Shape
from tabmind.manifest import TEXT_FILES, Precision
from tabmind.model import Model
from tabmind_export.progress import Report
from tabmind_export.rewrite.graph import Graph
from tabmind_server.models.prepare import PULL, prepare
from tabmind_server.models.store import StoredModel
from tabmind_server.native.backend import NativeBackend
from tabmind_server.native.devices import Device, installed_gpus
from tabmind_server.native.tokenizer import vocabulary_of

DEFAULT_CONTEXT = 32_768
_log = logging.getLogger(__name__)


def open_chat(stored: StoredModel, report: Report, *, threads: int | None = None) -> Chat:
    """Fetches or exports the model if need be. Its sampling defaults include those of tabmind.toml."""
    prepare(stored, PULL, report)
    manifest = stored.require_manifest("q4f16")
    texts = {name: stored.locate(name).read_text(encoding="utf-8") for name in TEXT_FILES if manifest.file(name)}
    model = Model(texts, vocabulary_of(json.loads(texts["tokenizer.json"])))
    model.defaults = model.defaults.updated(stored.entry.sampling)
    shape = Shape.from_config(model.config)
    backend = _on_gpu(stored, shape, report) or _on_cpu(stored, shape, report, threads)
    return Chat(model, PrefixCache(backend, stored.entry.prefill_batch))


def _on_gpu(stored: StoredModel, shape: Shape, report: Report) -> NativeBackend | None:
    if stored.entry.device == "cpu":
        return None
    for device in installed_gpus():
        try:
            return _tried(stored, "q4" if stored.entry.device == "q4" else "q4f16", shape, device, report)
        except TabmindError as error:
            _log.warning("%s does not run on %s, so the CPU is used. %s", stored.name, device.name, error)
    return None


def _on_cpu(stored: StoredModel, shape: Shape, report: Report, threads: int | None) -> NativeBackend:
    """Processors are quickest with q4's float32 activations, but a graph that branches has no variants."""
    has_variants = stored.manifest("q4") or not _branches(stored)
    device = Device(threads=threads, integer_products=True)
    return _tried(stored, "q4" if has_variants else "q4f16", shape, device, report)


def _branches(stored: StoredModel) -> bool:
    return Graph(stored.locate(stored.require_manifest("q4f16").graph).read_bytes()).branches()


def _tried(stored: StoredModel, precision: Precision, shape: Shape, device: Device, report: Report) -> NativeBackend:
    """A provider may load a graph that it then can't run, so it runs a prompt and a step."""
    prepare(stored, precision, report)
    backend = NativeBackend(stored.require_manifest(precision), stored.locate, shape, device)
    backend.capacity = min(stored.entry.context or DEFAULT_CONTEXT, backend.capacity)
    if not np.isfinite(backend.run([0, 1], 0) + backend.run([2], 2)).all():
        raise TabmindError(f"{stored.name} computes values that are not numbers on {device.name}.")
    return backend
