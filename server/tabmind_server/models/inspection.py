"""Finds out what a source holds, from its small files alone."""

import json
from typing import Any

from tabmind.errors import TabmindError
from tabmind.loading.shape import Shape
from tabmind.manifest import MANIFEST, Manifest
from tabmind.model import template_source, thinks
from tabmind_export.source.support import check_supported
from tabmind_server.models.config import is_url
from tabmind_server.models.entries import Entry, Facts
from tabmind_server.models.origins import Listed, Origin, origin_of

PUBLISHED_GRAPH = "onnx/model_q4f16.onnx"
_SAFETENSORS = ("model.safetensors", "model.safetensors.index.json")
_MAX_SHARDS = 1000


def check_exportable(source: str, revision: str | None) -> None:
    """Refuse a model before torch is installed for it."""
    check_supported(_read_config(source, origin_of(source, revision))[0])


def _read_config(source: str, origin: Origin) -> tuple[dict[str, Any], Listed]:
    listed = origin.stat("config.json")
    if listed is None:
        raise TabmindError(f"{source} was not found, or has no config.json. Check the model's name or path.")
    try:
        return dict(json.loads(origin.read("config.json"))), listed
    except (ValueError, TypeError) as error:
        raise TabmindError(f"The config.json of {source} is not a JSON object: {error}") from error


def inspect(entry: Entry, origin: Origin) -> Facts:
    config, listed = _read_config(entry.source, origin)
    found: dict[str, object]
    if origin.stat(MANIFEST):
        found = {"kind": "tabmind", "size": Manifest.from_json(origin.read(MANIFEST)).size}
    elif PUBLISHED_GRAPH not in entry.sha256 and any(origin.stat(name) for name in _SAFETENSORS):
        check_supported(config)
        if is_url(entry.source):
            raise TabmindError(f"{entry.source} has only safetensors. Download them, and name their folder instead.")
        found = {"kind": "safetensors"}
    elif origin.stat(PUBLISHED_GRAPH):
        found = {"kind": "published", "size": _usual_size(origin)}
    else:
        raise TabmindError(f"{entry.source} has no {MANIFEST}, {PUBLISHED_GRAPH} or safetensors weights.")

    names = ("chat_template.jinja", "tokenizer_config.json")
    template = template_source({name: origin.read(name).decode() for name in names if origin.stat(name)})
    traits = {"thinks": thinks(template), "calls_tools": "tools" in template}
    return Facts.model_validate(found | traits | {"shape": Shape.from_config(config), "revision": listed.revision})


def _usual_size(origin: Origin) -> int:
    """An estimate from the shard names that exporters use. Only the graph knows the real ones."""
    size = sum(listed.size for path in (PUBLISHED_GRAPH, "tokenizer.json") if (listed := origin.stat(path)))
    for index in range(_MAX_SHARDS):
        shard = origin.stat(f"{PUBLISHED_GRAPH}_data" + (f"_{index}" if index else ""))
        if shard is None:
            break
        size += shard.size
    return size
