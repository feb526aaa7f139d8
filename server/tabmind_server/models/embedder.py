"""The embedding model, which is mirrored like the others. Its files are pinned, so it needs no preparing."""

from tabmind.documents.embedding import MANIFEST, NAME
from tabmind.manifest import Manifest, Precision
from tabmind_export.progress import Progress, Report
from tabmind_server.models.entries import Entry
from tabmind_server.models.store import StoredModel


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
