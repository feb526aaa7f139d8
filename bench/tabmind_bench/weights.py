"""One model, exported once for each engine."""

from pathlib import Path

from tabmind.errors import TabmindError
from tabmind_bench.genai_export import LATEST, export_with_genai
from tabmind_bench.gguf_export import export_gguf
from tabmind_export.progress import Report
from tabmind_server.models.prepare import PULL, prepare
from tabmind_server.models.store import StoredModel
from tabmind_server.site.cache import cached_folder


def exported(model: StoredModel, report: Report) -> StoredModel:
    if model.facts.kind != "safetensors":
        raise TabmindError(f"The peers are exported from source weights, and {model.name} has none. Name its source.")
    prepare(model, PULL, report)
    return model


def gguf_of(model: StoredModel) -> Path:
    """A folder with model.gguf."""
    return cached_folder(
        "gguf", model.root.name.encode(), lambda out: export_gguf(model.entry.source, out / "model.gguf")
    )


def genai_export_of(model: StoredModel, report: Report) -> Path:
    key = model.root.name.encode()
    return cached_folder(f"genai-{LATEST}", key, lambda out: export_with_genai(model.entry.source, out, report))
