import json
import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file, save_file

from tabmind.errors import TabmindError
from tabmind_export.__main__ import main
from tabmind_export.source import tensors
from tabmind_export.source.pipeline import export_model
from tabmind_export.source.support import check_supported

LLAMA = {
    "model_type": "llama",
    "vocab_size": 512,
    "hidden_size": 128,
    "intermediate_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
}


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"]}, "GPT2LMHeadModel"),
        ({"model_type": "mistral"}, "mistral"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "LlamaForSequenceClassification"),
        ({"auto_map": {"AutoModelForCausalLM": "modeling.Custom"}}, "remote code"),
        ({"rope_scaling": {"type": "dynamic", "factor": 2}}, "dynamic"),
        ({"rope_scaling": {"rope_type": "llama3", "factor": 8}}, "low_freq_factor"),
        ({"rope_parameters": {"rope_type": "yarn", "factor": 4}}, "yarn"),
        ({"rope_parameters": {"rope_type": "default", "partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
        ({"rope_parameters": {"full_attention": {"rope_theta": 1e6}}}, "full_attention"),
        ({"partial_rotary_factor": 0.25}, "partial_rotary_factor"),
        ({"rope_interleaved": True}, "rope_interleaved"),
        ({"sliding_window": 1024}, "sliding_window"),
        ({"model_type": "qwen2", "use_sliding_window": True}, "sliding_window"),
        ({"layer_types": ["full_attention", "sliding_attention"]}, "sliding_attention"),
        ({"hidden_act": "gelu"}, "gelu"),
        ({"quantization_config": {"quant_method": "awq"}}, "quantization_config"),
        ({"intermediate_size": 250}, "intermediate_size"),
        ({"head_dim": 24}, "head_dim"),
        ({"vocab_size": None}, "vocab_size"),
    ],
)
def test_an_unsupported_setting_is_refused_by_name(change, named):
    check_supported(LLAMA)
    with pytest.raises(TabmindError, match=named):
        check_supported(LLAMA | change)


def test_settings_that_change_nothing_are_accepted():
    qwen = {"model_type": "qwen2", "sliding_window": 32768, "use_sliding_window": False}
    rope = {"rope_scaling": None, "rope_interleaved": False, "rope_parameters": {"partial_rotary_factor": 1.0}}
    assert check_supported(LLAMA | qwen | rope) is None


def test_refusing_needs_no_torch():
    code = "import sys, tabmind_export.__main__; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.fixture
def refusal(source, tmp_path, capsys):
    """Export `source`, expect an error line and nothing left behind, and return the message."""

    def export(*arguments):
        assert main([str(source), "--out", str(tmp_path / "out"), "--fast", *arguments]) == 1
        assert list(tmp_path.iterdir()) == [source]
        return json.loads(capsys.readouterr().out.splitlines()[-1])["error"]

    return export


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_missing_file_is_named(source, refusal, file):
    (source / file).unlink()
    assert f"has no {file}" in refusal()


@pytest.mark.parametrize("file", ["config.json", "tokenizer.json", "model.safetensors"])
def test_a_truncated_file_is_reported(source, refusal, file):
    (source / file).write_bytes((source / file).read_bytes()[:200])
    assert "Get an intact copy" in refusal()


@pytest.mark.parametrize(
    ("file", "change", "expected"),
    [
        ("tokenizer_config.json", {"chat_template": ...}, "no chat template"),
        ("tokenizer_config.json", {"chat_template": "{% if %}"}, "chat template of source fails"),
        ("config.json", {"num_hidden_layers": 3}, "are missing"),
        ("config.json", {"num_hidden_layers": 1}, "are left over"),
        ("config.json", {"intermediate_size": 512}, "are misshapen"),
    ],
)
def test_files_that_do_not_fit_together_are_refused(source, refusal, edit_json, file, change, expected):
    edit_json(source / file, **change)
    assert expected in refusal()


def test_a_folder_has_no_revision(refusal):
    assert "Leave out --revision" in refusal("--revision", "main")


def test_a_path_that_does_not_exist_is_not_taken_for_a_hub_id(tmp_path):
    with pytest.raises(TabmindError, match="neither a folder nor a hub id"):
        export_model(str(tmp_path / "absent"), tmp_path / "out")


def test_an_occupied_output_folder_is_refused(source):
    with pytest.raises(TabmindError, match="already exists"):
        export_model(str(source), source)


@pytest.mark.parametrize("factor", [1e5, torch.nan])
def test_float16_overflow_is_located(source, refusal, factor):
    weights = load_file(source / "model.safetensors")
    weights["model.layers.1.mlp.down_proj.weight"] *= factor
    save_file({name: tensor.clone() for name, tensor in weights.items()}, source / "changed", {"format": "pt"})
    del weights
    (source / "changed").replace(source / "model.safetensors")
    message = refusal()
    assert "model.layers.1.mlp.down_proj" in message
    assert "overflow float16" in message


def test_a_miswired_graph_fails_the_check(refusal, monkeypatch):
    tables = tensors.rotary_tables
    monkeypatch.setattr(tensors, "rotary_tables", lambda network, positions: tables(network, positions * 2))
    assert "too far from its source" in refusal()
