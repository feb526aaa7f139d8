"""`manifest.json`: what a model folder holds and how to check it."""

import json
import re
from dataclasses import asdict, dataclass
from typing import Literal, get_args

from tabmind.errors import TabmindError

FORMAT = 1
MANIFEST = "manifest.json"

Precision = Literal["q4f16", "q4", "cpu"]
PRECISIONS: tuple[Precision, ...] = get_args(Precision)

# Beside the graph and its shards, a folder holds those of these that its source has.
TEXT_FILES = (
    "config.json",
    "generation_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
)

_RELATIVE_PATH = re.compile(r"\w[\w.+-]*(/\w[\w.+-]*)*")
_SHA256 = re.compile(r"[0-9a-f]{64}")


def manifest_name(precision: Precision) -> str:
    return MANIFEST if precision == "q4f16" else f"manifest.{precision}.json"


@dataclass(frozen=True)
class ModelFile:
    path: str
    size: int
    sha256: str

    def __post_init__(self) -> None:
        # Both become parts of file names and URLs, and a manifest may come from a stranger.
        if not _RELATIVE_PATH.fullmatch(self.path):
            raise TabmindError(f"{self.path!r} is not a plain path inside the model's folder.")
        if not _SHA256.fullmatch(self.sha256):
            raise TabmindError(f"The sha256 of {self.path} must be 64 lower-case hexadecimal digits.")


@dataclass(frozen=True)
class Manifest:
    source: str
    revision: str | None
    precision: Precision
    graph: str
    shards: tuple[str, ...]
    files: tuple[ModelFile, ...]
    published_graph: str | None = None  # what `graph` was rewired from, or `graph` itself if it couldn't be

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def file(self, path: str) -> ModelFile | None:
        return next((file for file in self.files if file.path == path), None)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n"

    @classmethod
    def from_json(cls, text: str | bytes) -> "Manifest":
        try:
            fields = json.loads(text)
            if fields["format"] != FORMAT:
                raise TabmindError(
                    f"{MANIFEST} has format {fields['format']!r}, and this Tabmind reads {FORMAT}. Upgrade Tabmind."
                )
            manifest = cls(
                fields["source"],
                fields["revision"],
                fields["precision"],
                fields["graph"],
                tuple(fields["shards"]),
                tuple(ModelFile(file["path"], int(file["size"]), file["sha256"]) for file in fields["files"]),
                fields.get("published_graph"),
            )
        except (ValueError, KeyError, TypeError) as error:
            raise TabmindError(f"{MANIFEST} is damaged ({error!r}). Export the model again.") from error
        for path in (manifest.graph, manifest.published_graph or manifest.graph, *manifest.shards):
            if manifest.file(path) is None:
                raise TabmindError(f"{MANIFEST} gives no size or hash for {path}. Export the model again.")
        return manifest
