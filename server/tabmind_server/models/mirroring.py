"""Gives a model that needs no export its q4f16 manifest, fetching no shard whose hash is already known."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

from tabmind.errors import TabmindError
from tabmind.manifest import MANIFEST, TEXT_FILES, Manifest, ModelFile
from tabmind_export.folder import describe, sha256_of
from tabmind_export.progress import Progress, Report
from tabmind_export.rewrite.adoption import adopt
from tabmind_export.rewrite.external import external_files
from tabmind_export.rewrite.refusal import NotAdoptable
from tabmind_server.models.download import download
from tabmind_server.models.inspection import PUBLISHED_GRAPH
from tabmind_server.models.origins import LocalOrigin
from tabmind_server.models.store import StoredModel
from tabmind_server.site.cache import write_file

_ADOPTED_GRAPH = "onnx/model_q4f16.adopted.onnx"


def check_pins(model: StoredModel, report: Report) -> None:
    """Also makes the hub's refusal come first, before anything is installed or fetched."""
    for path in {"config.json": None, **model.entry.sha256}:
        file = _require(model, path, report)
        # Other kinds check each file as it is mirrored, but the exporter fetches for itself.
        if model.facts.kind == "safetensors" and not path.endswith(".safetensors"):
            model.fetch(file)


def copy_manifest(model: StoredModel, report: Report) -> Manifest:
    manifest = Manifest.from_json(_read(model, _require(model, MANIFEST, report)))
    for file in manifest.files:
        _check_pin(model, file.path, file.sha256)
    return manifest


def adopt_published(model: StoredModel, stage: Path, report: Report) -> Manifest:
    graph_file = _require(model, PUBLISHED_GRAPH, report)
    graph = _read(model, graph_file)
    shards = tuple(str(PurePosixPath(PUBLISHED_GRAPH).parent / name) for name in external_files(graph))
    texts = filter(None, (_describe(model, name, report) for name in TEXT_FILES))
    files = (*texts, graph_file, *(_require(model, shard, report) for shard in shards))
    source = model.name if isinstance(model.origin, LocalOrigin) else model.entry.source
    manifest = Manifest(source, model.revision, "q4f16", PUBLISHED_GRAPH, shards, files, PUBLISHED_GRAPH)
    report(Progress("Rewiring the graph"))
    try:
        write_file(stage / _ADOPTED_GRAPH, adopt(graph))
    except NotAdoptable as reason:
        report(Progress(f"It will run as published, which is slower. {reason}"))
        return manifest
    return replace(manifest, graph=_ADOPTED_GRAPH, files=(*files, describe(stage, _ADOPTED_GRAPH)))


def _read(model: StoredModel, file: ModelFile) -> bytes:
    model.fetch(file)
    return model.source_file(file.path).read_bytes()


def _require(model: StoredModel, path: str, report: Report) -> ModelFile:
    if file := _describe(model, path, report):
        return file
    raise TabmindError(f"{model.entry.source} has no {path}. Check the model's name and revision.")


def _describe(model: StoredModel, path: str, report: Report) -> ModelFile | None:
    report(Progress("Looking up the model's files"))
    local = isinstance(model.origin, LocalOrigin)
    listed = (model.origin if local else model.remote()).stat(path)
    if listed is None:
        return None
    target = model.source_file(path)
    sha256 = sha256_of(target) if local else listed.sha256 or model.entry.sha256.get(path)
    if sha256 is None:

        def on_progress(done: int) -> None:
            report(Progress(f"Fetching {path}", done, listed.size, "bytes"))

        sha256 = download(model.remote(), path, listed.size, None, target, on_progress)
    _check_pin(model, path, sha256)
    return ModelFile(path, listed.size, sha256)


def _check_pin(model: StoredModel, path: str, sha256: str) -> None:
    if model.entry.sha256.get(path, sha256) != sha256:
        raise TabmindError(
            f"{path} of {model.name} has SHA-256 {sha256}, not the pinned one. Check its source and sha256."
        )
