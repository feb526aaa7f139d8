"""Tiny repositories as strangers publish them on the hub: a q4f16 graph and its text files, with no manifest."""

import functools
import json
import os
import shutil
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tabmind_bench.genai_export import GRAPH, LATEST, export_with_genai
from tabmind_export.progress import ignore
from tabmind_export.rewrite.graph import CONTRIB, Graph, set_attribute
from tabmind_export.shards import ShardWriter
from tabmind_server.home import home
from tiny_model import write_tiny_source

ADOPTABLE = ("genai-latest", "genai-0.15.2", "like-minicpm")
KINDS = (*ADOPTABLE, "unadoptable")

_SCRATCH = tempfile.TemporaryDirectory(prefix="tabmind-published-")
# Read before any test moves TABMIND_HOME, so that the builder's environment is installed only once.
_HOME = str(home())


def write_published(folder, kind) -> Path:
    folder = Path(folder)
    shutil.copytree(_built(kind), folder, dirs_exist_ok=True)
    return folder


@functools.cache
def _built(kind):
    out = Path(_SCRATCH.name) / kind
    match kind:
        case "genai-latest":
            _build(out, LATEST)
        case "genai-0.15.2":
            _build(out, "0.15.2")
        case "like-minicpm":
            _build(out, "0.15.2", {"op_types_to_quantize": "MatMul"}, tie_word_embeddings=False)
            _repackage_like_minicpm(out)
        case "qwen3":  # not in KINDS, as its q4f16 graph has a norm that only GPUs run
            _build(out, LATEST, architecture="qwen3", tie_word_embeddings=False)
        case "unadoptable":
            _count_positions_from_the_cache(write_published(out, "genai-latest") / GRAPH)
        case _:
            raise ValueError(f"{kind!r} is not one of {KINDS}")
    return out


def _build(out, version, options=None, **config):
    source = write_tiny_source(out.with_name(f"{out.name}-source"), **config)
    with mock.patch.dict(os.environ, TABMIND_HOME=_HOME):
        export_with_genai(str(source), out, ignore, version=version, options=options)


def _repackage_like_minicpm(folder):
    model = onnx.load(folder / GRAPH)
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    nodes = list(model.graph.node)
    lookup = next(node for node in nodes if "input_ids" in node.input)
    parts = {f"embedding.{index}": part for index, part in enumerate(np.hsplit(weights.pop(lookup.input[0]), 4))}
    at = nodes.index(lookup)
    nodes[at : at + 1] = [
        *(helper.make_node("Gather", [name, "input_ids"], [f"{name}.rows"]) for name in parts),
        helper.make_node("Concat", [f"{name}.rows" for name in parts], lookup.output, axis=2),
    ]
    _replace(model.graph.node, nodes)

    (folder / f"{GRAPH}_data").unlink()
    writer = ShardWriter(folder, GRAPH, max_bytes=2**17)
    _replace(model.graph.initializer, [writer.add(name, array) for name, array in (weights | parts).items()])
    (folder / GRAPH).write_bytes(model.SerializeToString())

    config, tokenizer = (json.loads((folder / name).read_bytes()) for name in ("config.json", "tokenizer_config.json"))
    config["transformers.js_config"]["use_external_data_format"] = {Path(GRAPH).name: len(writer.paths)}
    (folder / "chat_template.jinja").write_bytes(tokenizer.pop("chat_template").encode())
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer), encoding="utf-8")


def rotate_outside_attention(graph, positions):
    """Give the tiny model's queries and keys RotaryEmbedding nodes that read `positions`."""
    for node in graph.nodes_of("GroupQueryAttention"):
        parts = [graph.fresh("part") for _ in "qkv"]
        query, key, value = graph.put("Split", [node.input[0], graph.constant([128, 64, 64])], parts, axis=2)
        rotated = [graph.add("RotaryEmbedding", [x, positions, *node.input[7:9]], CONTRIB) for x in (query, key)]
        node.input[:] = [*rotated, value, *node.input[3:7]]
        set_attribute(node, "do_rotary", 0)


def _count_positions_from_the_cache(path):
    """The same logits as before while the cache grows, and wrong ones with a buffer of fixed capacity."""
    graph = Graph(path.read_bytes())
    rotate_outside_attention(graph, graph.add("Shape", ["past_key_values.0.key"], start=2, end=3))
    path.write_bytes(graph.serialize())


def _replace(field, items):
    del field[:]
    field.extend(items)
