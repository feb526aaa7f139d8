"""From a stored model to a chat on this machine."""

import asyncio
import json
import logging
from concurrent.futures import ThreadPoolExecutor

from tabmind.chat import Chat
from tabmind.decoding.cache import PrefixCache
from tabmind.errors import TabmindError
from tabmind.loading import known_answers
from tabmind.loading.shape import Shape
from tabmind.manifest import TEXT_FILES, Precision
from tabmind.model import Model
from tabmind_export.progress import Report
from tabmind_server.models.prepare import KNOWN_ANSWERS, PULL, prepare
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
            backend = _open(stored, "q4" if stored.entry.device == "q4" else "q4f16", shape, device, report)
            with ThreadPoolExecutor(1) as pool:  # this thread may have an event loop running
                pool.submit(_check_answers, stored, backend, report).result()
            return backend
        except TabmindError as error:
            _log.warning("%s does not run on %s, so the CPU is used. %s", stored.name, device.name, error)
    return None


def _check_answers(stored: StoredModel, backend: NativeBackend, report: Report) -> None:
    prepare(stored, KNOWN_ANSWERS, report)
    known = json.loads(stored.known_answers.read_bytes())
    if asyncio.run(known_answers.deviation(backend, known)) > known_answers.TOLERANCE:
        raise TabmindError("It computes wrong answers. A newer graphics driver may help.")


def _on_cpu(stored: StoredModel, shape: Shape, report: Report, threads: int | None) -> NativeBackend:
    """Processors are quickest with q4's float32 activations, but a graph that branches has no variants."""
    precision: Precision = "q4" if stored.manifest("q4") or not _branches(stored) else "q4f16"
    device = Device(threads=threads or stored.entry.threads, integer_products=True)
    return _open(stored, precision, shape, device, report)


def _branches(stored: StoredModel) -> bool:
    from tabmind_export.rewrite.graph import Graph  # later starts do without onnx

    return Graph(stored.locate(stored.require_manifest("q4f16").graph).read_bytes()).branches()


def _open(stored: StoredModel, precision: Precision, shape: Shape, device: Device, report: Report) -> NativeBackend:
    prepare(stored, precision, report)
    backend = NativeBackend(stored.require_manifest(precision), stored.locate, shape, device)
    backend.capacity = min(stored.entry.context or DEFAULT_CONTEXT, backend.capacity)
    return backend
