"""Where a model's files lie on this machine.

    models/<name>/<key>/facts.json, known-answers.json
                       /q4f16/, q4/, cpu/   a manifest, and the files that Tabmind made for it
                       /mirror/             files as the source has them

A model in a folder of the user's is read in place, and nothing is written there.
"""

import hashlib
import shutil
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from pydantic import ValidationError

from tabmind.errors import TabmindError
from tabmind.loading import known_answers
from tabmind.manifest import MANIFEST, PRECISIONS, Manifest, ModelFile, Precision
from tabmind_export.folder import read_manifest
from tabmind_server.home import home
from tabmind_server.models.download import checked_hash, download, size_of
from tabmind_server.models.entries import Entry, Facts
from tabmind_server.models.inspection import inspect
from tabmind_server.models.origins import LocalOrigin, UrlOrigin, origin_of


def models_folder() -> Path:
    return home() / "models"


def stored_names() -> set[str]:
    return {path.name for path in models_folder().glob("*") if path.is_dir()}


def bytes_on_disk(name: str) -> int:
    return sum(size_of(path) for path in (models_folder() / name).rglob("*") if path.is_file())


def remove(name: str) -> None:
    shutil.rmtree(models_folder() / name)


class StoredModel:
    def __init__(self, name: str, entry: Entry) -> None:
        self.name = name
        self.entry = entry
        self.origin = origin_of(entry.source, entry.revision)
        identity: list[object] = [entry.source, entry.revision, sorted(entry.sha256.items())]
        if isinstance(self.origin, LocalOrigin):
            files = sorted([*self.origin.folder.glob("*.*"), *self.origin.folder.glob("onnx/*")])
            identity += [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files if _matters(file)]
        self.root = models_folder() / name / hashlib.sha256(repr(identity).encode()).hexdigest()[:12]
        self.known_answers = self.root / known_answers.FILE

    @cached_property
    def facts(self) -> Facts:
        """Asked of the source once and then kept, which also holds the model to the revision first seen."""
        if self.entry.facts:
            return self.entry.facts
        kept = self.root / "facts.json"
        try:
            return Facts.model_validate_json(kept.read_bytes())
        except (FileNotFoundError, ValidationError):
            facts = inspect(self.entry, self.origin)
        self.root.mkdir(parents=True, exist_ok=True)
        kept.write_text(facts.model_dump_json(), encoding="utf-8")
        return facts

    @property
    def revision(self) -> str | None:
        return self.facts.revision or self.entry.revision

    def remote(self) -> UrlOrigin:
        origin = origin_of(self.entry.source, self.revision)
        assert isinstance(origin, UrlOrigin)
        return origin

    def manifest(self, precision: Precision) -> Manifest | None:
        folder = self.root / precision
        return read_manifest(folder) if (folder / MANIFEST).exists() else None

    def require_manifest(self, precision: Precision) -> Manifest:
        if manifest := self.manifest(precision):
            return manifest
        raise TabmindError(f"The {precision} variant of {self.name} is not prepared yet. Load the model again.")

    def listed_file(self, path: str) -> ModelFile | None:
        manifests = filter(None, map(self.manifest, PRECISIONS))
        return next(filter(None, (manifest.file(path) for manifest in manifests)), None)

    def locate(self, path: str) -> Path:
        made = (self.root / precision / path for precision in PRECISIONS)
        return next((file for file in made if file.exists()), self.source_file(path))

    def source_file(self, path: str) -> Path:
        return (self.origin.folder if isinstance(self.origin, LocalOrigin) else self.root / "mirror") / path

    def is_mirrored(self, path: str) -> bool:
        return not isinstance(self.origin, LocalOrigin) and self.locate(path) == self.source_file(path)

    def is_present(self, file: ModelFile) -> bool:
        location = self.locate(file.path)
        if self.is_mirrored(file.path):
            return checked_hash(location, file.size) == file.sha256
        return location.exists() and size_of(location) == file.size

    def fetch(self, file: ModelFile, on_progress: Callable[[int], None] = lambda done: None) -> None:
        if self.is_present(file):
            return
        if not self.is_mirrored(file.path):
            raise TabmindError(f"{file.path} of {self.name} is missing or has the wrong size. Export the model again.")
        download(self.remote(), file.path, file.size, file.sha256, self.source_file(file.path), on_progress)


def _matters(file: Path) -> bool:
    return file.suffix.startswith((".json", ".jinja", ".onnx", ".safetensors"))
