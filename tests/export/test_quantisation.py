import json
from pathlib import Path

import pytest
import torch
import transformers
from tokenizers import Tokenizer

from tabmind_export.progress import ignore
from tabmind_export.source import corpus, gptq
from tabmind_export.source.blocks import round_to_nearest
from tabmind_export.source.checkpoint import open_checkpoint
from tabmind_export.source.pipeline import export_model

SHARED_MODELS = Path(__file__).parents[3] / "shared" / "models"


def randn(*shape, seed):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def test_rounding_keeps_each_blocks_largest_weight_and_errs_by_a_step_at_most():
    weight = randn(16, 96, seed=0)
    blocks, restored = weight.reshape(-1, 32), round_to_nearest(weight, 32).restored().reshape(-1, 32)
    peaks, where = blocks.abs().max(1, keepdim=True)
    torch.testing.assert_close(restored.gather(1, where), blocks.gather(1, where), rtol=1e-3, atol=0)
    assert ((restored - blocks).abs() <= peaks / 8 * 1.01).all()


def test_gptq_halves_the_error_of_rounding_on_unseen_correlated_inputs():
    weight = randn(48, 640, seed=0)
    mixing = randn(640, 640, seed=1) * 0.98 ** torch.arange(640)[:, None]
    seen, unseen = (randn(2000, 640, seed=2) @ mixing).split(1000)

    def error(matrix):
        return (unseen @ (matrix.restored() - weight).T).square().mean()

    assert error(gptq.quantise(weight, seen)) < error(round_to_nearest(weight, 32)) / 2


@pytest.mark.parametrize("live_columns", [0, 40])
def test_gptq_copes_with_dead_inputs_and_zero_weights(live_columns):
    weight, inputs = randn(8, 64, seed=0), randn(10, 64, seed=1)
    weight[0] = 0
    inputs[:, live_columns:] = 0
    restored = gptq.quantise(weight, inputs).restored()
    assert not restored[0].any()
    assert (restored - weight).norm() < 0.2 * weight.norm()


@pytest.mark.parametrize("tied", [True, False])
def test_a_calibrated_export_is_closer_to_its_source_than_a_fast_one(source, tmp_path, tied):
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(source, tie_word_embeddings=tied)
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(source)
    fast = export_model(str(source), tmp_path / "fast", fast=True)
    calibrated = export_model(str(source), tmp_path / "calibrated")
    assert calibrated.mean_kl < 0.75 * fast.mean_kl
    assert calibrated.size == fast.size


def texts(source, read):
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    return [tokenizer.decode(ids.tolist()) for ids in read(open_checkpoint(str(source), None, ignore))]


def test_the_check_shares_no_passage_with_the_calibration(source):
    seen = " ".join(texts(source, corpus.calibration))
    lines = [line for text in texts(source, corpus.held_out) for line in text.splitlines() if len(line) > 30]
    assert len(lines) > 20
    assert [line for line in lines if line in seen] == []


def test_a_template_that_rejects_system_and_tool_messages_still_calibrates(source):
    template = json.loads((source / "tokenizer_config.json").read_bytes())["chat_template"]
    guard = "{% for m in messages if m.role in ('system', 'tool') %}{{ raise_exception('no') }}{% endfor %}"
    (source / "chat_template.jinja").write_text(guard + template, encoding="utf-8")
    assert any("afternoon showers" in text for text in texts(source, corpus.calibration))


@pytest.mark.parametrize(
    ("model", "call"),
    [("minicpm5-2b", '<param name="city">Nairobi</param>'), ("qwen3", '"arguments": {"city": "Nairobi"')],
)
def test_calibration_holds_tool_calls_in_the_models_own_format(source, model, call):
    template = SHARED_MODELS / model / "chat_template.jinja"
    if not template.exists():
        pytest.skip("../shared/models, which has the real chat templates, is absent")
    (source / "chat_template.jinja").write_bytes(template.read_bytes())
    assert any(call in text for text in texts(source, corpus.calibration))
