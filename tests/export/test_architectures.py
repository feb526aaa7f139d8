"""Exported graphs against transformers. The tiny model lies on the 4-bit grid, so only float16 separates them."""

import pytest
import torch
import transformers

from tabmind_export.folder import read_manifest
from tabmind_export.source.pipeline import GRAPH, export_model
from tabmind_export.source.runner import Runner
from tiny_model import write_tiny_source

LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 512,
}
IDS = torch.randint(512, (2200,), generator=torch.Generator().manual_seed(0))
# The logits have a standard deviation of about 5.
TOLERANCE = 0.4


def source_logits(source):
    with torch.no_grad():
        return transformers.AutoModelForCausalLM.from_pretrained(source)(IDS[None]).logits[0]


def exported_logits(source, out, **options):
    export_model(str(source), out, fast=True, **options)
    return torch.cat(list(Runner(out / GRAPH).logits(IDS)))


@pytest.mark.parametrize(
    "settings",
    [
        pytest.param({}, id="llama"),
        pytest.param({"tie_word_embeddings": False, "head_dim": 64}, id="llama-untied-wide-heads"),
        pytest.param({"attention_bias": True, "mlp_bias": True}, id="llama-biases"),
        pytest.param({"rope_scaling": LLAMA3, "rope_theta": 500_000.0}, id="llama3-rope"),
        pytest.param({"architecture": "qwen2"}, id="qwen2"),
        pytest.param({"architecture": "qwen3", "head_dim": 64}, id="qwen3"),
        pytest.param({"architecture": "smollm3"}, id="smollm3"),
    ],
)
def test_logits_match_transformers_also_past_position_2048(tmp_path, settings):
    source = write_tiny_source(tmp_path / "source", **settings)
    torch.testing.assert_close(exported_logits(source, tmp_path / "out"), source_logits(source), atol=TOLERANCE, rtol=0)


@pytest.mark.parametrize("tied", [True, False])
def test_an_embedding_and_head_over_the_limit_are_split(tmp_path, tied):
    limit = 200_000  # The table packs into 262,144 bytes.
    source = write_tiny_source(tmp_path / "source", vocab_size=2048, hidden_size=256, tie_word_embeddings=tied)
    logits = exported_logits(source, tmp_path / "out", max_bytes=limit)
    torch.testing.assert_close(logits, source_logits(source), atol=TOLERANCE, rtol=0)
    manifest = read_manifest(tmp_path / "out")
    assert max(manifest.file(shard).size for shard in manifest.shards) <= limit


def test_rope_parameters_of_transformers_5_are_honoured(tmp_path, edit_json):
    source = write_tiny_source(tmp_path / "source", rope_scaling=LLAMA3, rope_theta=500_000.0)
    expected = source_logits(source)
    edit_json(source / "config.json", rope_scaling=..., rope_theta=..., rope_parameters=LLAMA3 | {"rope_theta": 5e5})
    torch.testing.assert_close(exported_logits(source, tmp_path / "out"), expected, atol=TOLERANCE, rtol=0)
