"""The embedding model, which is mirrored like the others. Its files are pinned, so it needs no preparing."""

from tabmind.documents.embedding import NAME
from tabmind.manifest import Manifest, ModelFile, Precision
from tabmind_export.progress import Progress, Report
from tabmind_server.models.entries import Entry
from tabmind_server.models.store import StoredModel

MANIFEST = Manifest(
    source="Xenova/all-MiniLM-L6-v2",
    revision="751bff37182d3f1213fa05d7196b954e230abad9",
    precision="cpu",
    graph="onnx/model_quantized.onnx",
    shards=(),
    files=(
        ModelFile("tokenizer.json", 711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
        ModelFile(
            "onnx/model_quantized.onnx", 22_972_370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
        ),
    ),
)


class StoredEmbedder(StoredModel):
    def __init__(self) -> None:
        super().__init__(NAME, Entry(source=MANIFEST.source, revision=MANIFEST.revision, licence="Apache-2.0"))

    @property
    def revision(self) -> str | None:
        return MANIFEST.revision

    def manifest(self, precision: Precision) -> Manifest | None:
        return MANIFEST

    def fetch_all(self, report: Report) -> None:
        for file in MANIFEST.files:
            if not self.is_present(file):
                report(Progress(f"Fetching {NAME}, which searches documents (once)"))
                self.fetch(file)
