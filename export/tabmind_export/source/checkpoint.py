"""A model's source files, in a folder or on the hub. Weights come last, once all else has been accepted."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabmind.errors import TabmindError
from tabmind.manifest import MANIFEST, TEXT_FILES
from tabmind_export.progress import Report
from tabmind_export.source import hub
from tabmind_export.source.support import Config, check_supported

_WEIGHTS = "model.safetensors"
_INDEX = "model.safetensors.index.json"


@dataclass(frozen=True)
class Checkpoint:
    name: str  # the hub id, or the folder's own name
    revision: str | None
    folder: Path
    config: Config
    template: str
    special_tokens: dict[str, str]


def open_checkpoint(model: str, revision: str | None, report: Report) -> Checkpoint:
    folder = Path(model).expanduser()
    if folder.is_dir():
        if revision is not None:
            raise TabmindError(f"{model} is a folder, and only hub models have revisions. Leave out --revision.")
        if (folder / MANIFEST).exists() and not any(folder.glob("*.safetensors")):
            raise TabmindError(f"{model} has been exported already. Serve it with `tabmind serve --model`.")
        name = folder.resolve().name
    else:
        folder = hub.download_config(model, revision)
        name, revision = model, folder.name

    def fetch(files: Sequence[str]) -> None:
        if revision is not None:
            hub.download(model, revision, files, report)

    config = _read_json(_require(model, folder / "config.json"))
    check_supported(config)
    fetch([*TEXT_FILES, _INDEX])
    _require(model, folder / "tokenizer.json")
    settings = _read_json(folder / "special_tokens_map.json") | _read_json(folder / "tokenizer_config.json")
    template = _template(model, folder, settings)

    weights = sorted(set(_read_json(folder / _INDEX).get("weight_map", {}).values())) or [_WEIGHTS]
    for file in weights:
        if Path(file).name != file or not file.endswith(".safetensors"):
            raise TabmindError(
                f"{_INDEX} names {file!r}, which is no safetensors file beside it. Choose another model."
            )
    fetch(weights)
    for file in weights:
        _require(model, folder / file)
    return Checkpoint(name, revision, folder, config, template, _special_tokens(settings))


def _require(model: str, path: Path) -> Path:
    if not path.is_file():
        raise TabmindError(
            f"{model} has no {path.name}. Choose a transformers model with config.json, tokenizer.json and "
            "safetensors weights: no other format is read."
        )
    return path


def _read_json(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {}
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise TabmindError(f"{path} is not valid JSON ({error}). Get an intact copy of the model.") from error
    if not isinstance(content, dict):
        raise TabmindError(f"{path} does not hold a JSON object. Get an intact copy of the model.")
    return content


def _template(model: str, folder: Path, settings: dict[str, Any]) -> str:
    file = folder / "chat_template.jinja"
    template = file.read_text(encoding="utf-8") if file.exists() else settings.get("chat_template")
    if isinstance(template, list):
        template = {entry["name"]: entry["template"] for entry in template}.get("default")
    if not template:
        raise TabmindError(
            f"{model} has no chat template, so it is probably a base model. "
            "Choose its instruct or chat version, or add a chat_template.jinja to its folder."
        )
    return str(template)


def _special_tokens(settings: dict[str, Any]) -> dict[str, str]:
    return {
        key: value["content"] if isinstance(value, dict) else value
        for key, value in settings.items()
        if key.endswith("_token") and isinstance(value, str | dict)
    }
