"""The q4f16 export that Transformers.js runs in the benchmark, made by onnxruntime-genai's model builder."""

import json
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import onnx
from filelock import FileLock

from tabmind.manifest import TEXT_FILES
from tabmind_bench.source import source_folder
from tabmind_export.folder import staged
from tabmind_export.progress import Progress, Report
from tabmind_server.environments import tool_python
from tabmind_server.installer import run_step

Version = Literal["0.18.0", "0.15.2"]
LATEST: Version = "0.18.0"
GRAPH = "onnx/model_q4f16.onnx"

_LOCK = Path(__file__).parent / "locks" / "genai.txt"
_REQUIREMENTS = ("onnx", "onnx-ir", "onnxruntime", "torch", "tqdm", "transformers")
# Last-position logits, and a 4-bit embedding that a tied head shares. The rest is the builder's choice for WebGPU.
_OPTIONS = {"prune_lm_head": "true", "op_types_to_quantize": "MatMul/Gather", "hf_token": "false"}


def export_with_genai(
    model: str, out: Path, report: Report, *, version: Version = LATEST, options: Mapping[str, str] | None = None
) -> None:
    """Write a hub id or folder to `out` as Transformers.js expects it. `options` override the builder's extras."""
    with staged(out) as stage, tempfile.TemporaryDirectory() as scratch:
        python = tool_python(_REQUIREMENTS, _LOCK, report)
        builder = _builder_script(python, version)
        report(Progress(f"Exporting {model} with onnxruntime-genai {version}"))
        source, built = source_folder(model), Path(scratch) / "built"
        paths: list[str | Path] = ["--input", source, "--output", built, "--cache_dir", Path(scratch) / "cache"]
        target = ["--precision", "int4", "--execution_provider", "webgpu"]
        extras = [f"{key}={value}" for key, value in {**_OPTIONS, **(options or {})}.items()]
        run_step(
            f"export {model} with onnxruntime-genai", [python, builder, *paths, *target, "--extra_options", *extras]
        )
        for name in TEXT_FILES:
            if (source / name).exists():
                shutil.copyfile(source / name, stage / name)
        _lay_out(built, stage)


def _builder_script(python: Path, version: Version) -> Path:
    """Each version is unpacked beside the others, so that they share one torch."""
    folder = python.parent.parent / "builders" / version
    with FileLock(python.parent.parent / "builders.lock"):
        if not folder.exists():
            with staged(folder) as stage:
                pip: list[str | Path] = [python, "-m", "pip", "install", "--no-deps", "--target", stage]
                run_step(f"install onnxruntime-genai {version}", [*pip, f"onnxruntime-genai=={version}"])
    return folder / "onnxruntime_genai" / "models" / "builder.py"


def _lay_out(built: Path, out: Path) -> None:
    model = onnx.load(built / "model.onnx", load_external_data=False)
    for tensor in model.graph.initializer:
        for entry in tensor.external_data:
            if entry.key == "location":
                entry.value = f"{Path(GRAPH).name}_data"
    # The builder leaves the head size symbolic, and Transformers.js makes the empty cache from these shapes.
    head_size = json.loads((built / "genai_config.json").read_bytes())["model"]["decoder"]["head_size"]
    for value in (*model.graph.input, *model.graph.output):
        if value.name.startswith(("past_key_values.", "present.")):
            value.type.tensor_type.shape.dim[3].dim_value = head_size
    (out / GRAPH).parent.mkdir()
    (out / GRAPH).write_bytes(model.SerializeToString())
    shutil.move(built / "model.onnx.data", out / f"{GRAPH}_data")

    config = json.loads((out / "config.json").read_bytes())
    config["transformers.js_config"] = {"dtype": "q4f16", "use_external_data_format": {Path(GRAPH).name: 1}}
    (out / "config.json").write_text(json.dumps(config, indent=2), encoding="utf-8")
