"""What an export leaves behind: a folder on the graph contract, or nothing."""

import json
import subprocess
import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers

from tabmind_export.folder import describe, read_manifest
from tabmind_export.source.pipeline import GRAPH, export_model
from tabmind_export.source.runner import Runner
from tiny_model import write_tiny_source


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    source = write_tiny_source(folder / "tiny")
    command = [sys.executable, "-m", "tabmind_export", source, "--out", folder / "out", "--fast"]
    lines = subprocess.run(command, capture_output=True, check=True).stdout.splitlines()
    return folder / "out", [json.loads(line) for line in lines]


@pytest.fixture
def out(run):
    return run[0]


def test_the_command_prints_progress_and_then_its_result(run):
    out, (*earlier, last) = run
    assert {key for line in earlier for key in line} == {"progress"}
    assert last["result"]["size"] == read_manifest(out).size
    assert last["result"]["mean_kl"] < 0.001
    assert last["result"]["top_token_agreement"] > 0.98


def test_the_manifest_describes_every_file_and_no_local_path(out):
    manifest = read_manifest(out)
    assert (manifest.source, manifest.revision, manifest.precision) == ("tiny", None, "q4f16")
    present = {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()} - {"manifest.json"}
    assert set(manifest.files) == {describe(out, path) for path in present}
    assert {"config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"} < present
    assert not any(str(out.parent).encode() in (out / path).read_bytes() for path in present)


def test_inputs_and_outputs_meet_the_contract(out):
    session = onnxruntime.InferenceSession(out / GRAPH)
    cache = ("tensor(float16)", [1, 2, "capacity", 32])
    assert {port.name: (port.type, port.shape) for port in session.get_inputs() + session.get_outputs()} == {
        "input_ids": ("tensor(int32)", [1, "sequence_length"]),
        "seqlens_k": ("tensor(int32)", [1]),
        "total_sequence_length": ("tensor(int32)", [1]),
        "logit_positions": ("tensor(int32)", ["logit_count"]),
        "logits": ("tensor(float)", [1, "logit_count", 512]),
        **{
            f"{side}.{layer}.{kind}": cache
            for side in ("past_key_values", "present")
            for layer in (0, 1)
            for kind in ("key", "value")
        },
    }


def test_the_graph_is_fused_and_a_tied_head_shares_the_embedding(out):
    nodes = onnx.load(out / GRAPH, load_external_data=False).graph.node
    fused = {"GroupQueryAttention", "MatMulNBits", "SimplifiedLayerNormalization", "SkipSimplifiedLayerNormalization"}
    assert {node.op_type for node in nodes} == fused | {
        "GatherBlockQuantized",
        "Reshape",
        "Gather",
        "Sigmoid",
        "Mul",
        "Cast",
    }
    products = [node for node in nodes if node.op_type == "MatMulNBits"]
    assert len(products) == 2 * 5 + 1
    assert products[-1].input[1] == nodes[0].input[0]


def test_logits_come_for_the_positions_asked_and_match_token_by_token_decoding(out):
    ids = torch.arange(100, 112)
    session = onnxruntime.InferenceSession(out / GRAPH)
    feeds = {port.name: np.zeros((1, 2, 16, 32), np.float16) for port in session.get_inputs()}
    integers = {
        "input_ids": [ids.tolist()],
        "seqlens_k": [11],
        "total_sequence_length": [12],
        "logit_positions": [11, 3],
    }
    [logits] = session.run(["logits"], feeds | {name: np.array(value, np.int32) for name, value in integers.items()})
    decoded = torch.cat(list(Runner(out / GRAPH).logits(ids, chunk=1)))
    np.testing.assert_allclose(logits[0], decoded[[11, 3]], atol=0.2)


def test_bfloat16_weights_in_several_files_are_read(source, tmp_path):
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.bfloat16)
    (source / "model.safetensors").unlink()
    model.save_pretrained(source, max_shard_size="200KB")
    assert export_model(str(source), tmp_path / "out", fast=True).mean_kl < 0.01
