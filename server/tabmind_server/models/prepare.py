"""Makes what a page needs of a model. The server runs this module as a subprocess."""

import asyncio
import json
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import Final, Literal, cast

from filelock import FileLock

from tabmind.errors import TabmindError
from tabmind.loading import known_answers
from tabmind.loading.shape import Shape
from tabmind.manifest import PRECISIONS, Precision
from tabmind_export.folder import staged, write_manifest
from tabmind_export.progress import Progress, Report, print_json_line
from tabmind_server.models.download import Damaged
from tabmind_server.models.entries import Entry
from tabmind_server.models.exporting import export
from tabmind_server.models.store import StoredModel

KNOWN_ANSWERS: Final = "known-answers"
PULL: Final = "pull"
Task = Precision | Literal["known-answers", "pull"]
TASKS: tuple[Task, ...] = (*PRECISIONS, KNOWN_ANSWERS, PULL)


def is_done(model: StoredModel, task: Task) -> bool:
    if task == KNOWN_ANSWERS:
        return model.known_answers.exists()
    if task == PULL:
        manifest = model.manifest("q4f16")
        return manifest is not None and all(map(model.is_present, manifest.files))
    return model.manifest(task) is not None


def prepare(model: StoredModel, task: Task, report: Report) -> None:
    """`q4f16` ends with a manifest, and mirrored shards follow as they are asked for. `pull` fetches them all."""
    if is_done(model, task):
        return
    if task != "q4f16":
        prepare(model, "q4f16" if task == PULL else PULL, report)
    if task == PULL:
        _pull(model, report)
        return
    model.root.mkdir(parents=True, exist_ok=True)
    with FileLock(model.root / f"{task}.lock"):
        if is_done(model, task):
            return
        remove_leftovers(model, task)
        if task == KNOWN_ANSWERS:
            _record_answers(model, report)
            return
        with staged(model.root / task) as stage:
            if task == "q4f16":
                _make_base(model, stage, report)
            else:
                _derive(model, task, stage, report)


def remove_leftovers(model: StoredModel, task: Task) -> None:
    """What a killed job was writing. The caller holds the task's lock."""
    for leftover in model.root.glob(f".{task}.partial-*"):
        shutil.rmtree(leftover, ignore_errors=True)


def _make_base(model: StoredModel, stage: Path, report: Report) -> None:
    # onnx and onnxruntime are imported where they are used, as the server itself needs neither.
    from tabmind_server.models.mirroring import adopt_published, check_pins, copy_manifest

    check_pins(model, report)
    if model.facts.kind == "safetensors":
        export(model.entry.source, stage, report, revision=model.revision)
    elif model.facts.kind == "published":
        write_manifest(stage, adopt_published(model, stage, report))
    else:
        write_manifest(stage, copy_manifest(model, report))


def _pull(model: StoredModel, report: Report) -> None:
    manifest = model.require_manifest("q4f16")
    before = 0

    def on_progress(done: int) -> None:
        report(Progress("Fetching the weights", before + done, manifest.size, "bytes"))

    for file in manifest.files:
        try:
            model.fetch(file, on_progress)
        except Damaged:
            model.fetch(file, on_progress)
        before += file.size


def _derive(model: StoredModel, precision: Literal["q4", "cpu"], stage: Path, report: Report) -> None:
    from tabmind_export.rewrite.variants import derive

    base = model.require_manifest("q4f16")
    derived = derive(base, model.locate, precision, stage, report)
    as_published = base.graph == base.published_graph
    write_manifest(stage, replace(derived, published_graph=derived.graph if as_published else None))


def _record_answers(model: StoredModel, report: Report) -> None:
    from tabmind_server.native.backend import NativeBackend

    report(Progress("Working out the known answers"))
    shape = Shape.from_config(json.loads(model.locate("config.json").read_bytes()))

    def record(precision: Precision) -> str:
        prepare(model, precision, report)
        backend = NativeBackend(model.require_manifest(precision), model.locate, shape)
        return json.dumps(asyncio.run(known_answers.record(backend, shape.vocab_size)))

    try:
        answers = record("q4f16")
    except TabmindError:  # some published graphs use attention that only GPUs run
        answers = record("cpu")
    scratch = model.known_answers.with_suffix(".partial")
    scratch.write_text(answers, encoding="utf-8")
    scratch.replace(model.known_answers)


if __name__ == "__main__":
    name, entry, task = sys.argv[1:]
    try:
        prepare(StoredModel(name, Entry.model_validate_json(entry)), cast(Task, task), print_json_line)
    except (TabmindError, OSError) as error:
        print(json.dumps({"error": str(error)}))
        sys.exit(1)
    print(json.dumps({"result": None}))
