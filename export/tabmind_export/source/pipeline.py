"""An export from start to end: fetch, convert, check, and only then publish the folder."""

import shutil
import time
from dataclasses import dataclass
from pathlib import Path

from tabmind.manifest import TEXT_FILES, Manifest
from tabmind_export.folder import describe, require_vacant, staged, write_manifest
from tabmind_export.progress import Progress, Report, ignore
from tabmind_export.shards import MAX_BYTES
from tabmind_export.source.checkpoint import open_checkpoint

GRAPH = "onnx/model_q4f16.onnx"


@dataclass(frozen=True)
class Result:
    size: int
    mean_kl: float
    top_token_agreement: float
    seconds: float


def export_model(
    model: str,
    out: Path,
    *,
    revision: str | None = None,
    fast: bool = False,
    report: Report = ignore,
    max_bytes: int = MAX_BYTES,
) -> Result:
    started = time.monotonic()
    require_vacant(out)
    report(Progress("Reading the model's config"))
    checkpoint = open_checkpoint(model, revision, report)

    report(Progress("Loading the model"))
    # These import torch, which a refusal should not have to wait for.
    from tabmind_export.source import calibration, check, corpus, graph, network

    source = network.load(checkpoint)
    held_out = corpus.held_out(checkpoint)
    expected = check.run_source(source, held_out, report)
    if fast:
        matrices = calibration.round_model(source, report)
    else:
        matrices = calibration.calibrate_model(source, corpus.calibration(checkpoint), report)

    with staged(out) as stage:
        report(Progress("Exporting the graph with Optimum"))
        shards = graph.write_graph(source, matrices, stage, GRAPH, max_bytes)
        del matrices
        fidelity = check.compare(stage / GRAPH, source, held_out, expected, report)

        report(Progress("Writing the manifest"))
        texts = [name for name in TEXT_FILES if (checkpoint.folder / name).is_file()]
        for name in texts:
            shutil.copyfile(checkpoint.folder / name, stage / name)
        files = tuple(describe(stage, path) for path in (*texts, GRAPH, *shards))
        manifest = Manifest(checkpoint.name, checkpoint.revision, "q4f16", GRAPH, tuple(shards), files)
        write_manifest(stage, manifest)
    return Result(manifest.size, fidelity.mean_kl, fidelity.top_token_agreement, round(time.monotonic() - started, 1))
