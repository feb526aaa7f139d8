"""What exporting a model costs, measured from its config.json alone by giving it random weights."""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file

from tabmind_export.source.support import check_supported, for_transformers_4

# Any real chat tokenizer gives the calibration text about its real length.
TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_random_source(config_file: Path, folder: Path) -> int:
    """Write one bfloat16 file per tensor, so that this process stays small, and return the parameter count."""
    settings = json.loads(config_file.read_bytes())
    check_supported(settings)
    config = transformers.AutoConfig.for_model(**for_transformers_4(settings))
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config)
    generator = torch.Generator().manual_seed(0)
    weight_map = {}
    for name, parameter in model.named_parameters():
        weights = torch.ones(parameter.shape)
        if not name.endswith("norm.weight"):
            weights.normal_(std=config.initializer_range, generator=generator)
        weight_map[name] = f"{name}.safetensors"
        save_file({name: weights.bfloat16()}, folder / weight_map[name], {"format": "pt"})
    index = {"metadata": {}, "weight_map": weight_map}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index), encoding="utf-8")
    shutil.copyfile(config_file, folder / "config.json")
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copyfile(hf_hub_download(TOKENIZER, name), folder / name)
    return int(model.num_parameters())


def children_usage() -> dict[str, float]:
    """Peak resident memory, which counts the mapped source files, and CPU time. Windows keeps no such record."""
    if sys.platform == "win32":
        return {}
    import resource

    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    unit = 1 if sys.platform == "darwin" else 1024
    return {"peak_memory": usage.ru_maxrss * unit, "cpu_seconds": round(usage.ru_utime + usage.ru_stime)}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tabmind_bench.shapes", description=__doc__)
    parser.add_argument("config", type=Path, help="a model's config.json")
    parser.add_argument("--out", type=Path, required=True, help="the model folder to write")
    args = parser.parse_args()
    args.out.parent.mkdir(parents=True, exist_ok=True)
    # Beside the output, as the system's temporary folder may be held in memory.
    with tempfile.TemporaryDirectory(dir=args.out.parent) as scratch:
        source = Path(scratch, "random-weights")
        source.mkdir()
        parameters = write_random_source(args.config, source)
        command = [sys.executable, "-m", "tabmind_export", str(source), "--out", str(args.out)]
        outcome = {"error": "The export ended without a result."}
        with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as export:
            for line in export.stdout or ():
                if "progress" in (message := json.loads(line)):
                    print("{step} {done}/{total}".format(**message["progress"]), file=sys.stderr)
                else:
                    outcome = message
    print(json.dumps({"parameters": parameters, **outcome, **children_usage()}, indent=1))
    return export.returncode


if __name__ == "__main__":
    sys.exit(main())
