import json

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file

from published import GRAPH, write_published
from tabmind.errors import TabmindError
from tabmind_bench.gguf_export import export_gguf
from tabmind_export.rewrite import external_files
from tabmind_export.rewrite.graph import Graph, dimensions
from tiny_model import write_tiny_source


def test_the_genai_export_is_laid_out_for_transformers_js(tmp_path):
    content = (write_published(tmp_path, "genai-latest") / GRAPH).read_bytes()
    graph = Graph(content)
    settings = json.loads((tmp_path / "config.json").read_bytes())["transformers.js_config"]

    assert external_files(content) == ["model_q4f16.onnx_data"]
    assert settings["use_external_data_format"] == {"model_q4f16.onnx": 1}
    assert dimensions(graph.outputs["logits"]) == [None, 1, 512]
    assert dimensions(graph.inputs["past_key_values.0.key"]) == [None, 2, None, 32]


def test_the_gguf_file_holds_the_weights_in_q4_0_with_rotary_pairs_side_by_side(tmp_path):
    source = write_tiny_source(tmp_path / "source")
    export_gguf(str(source), tmp_path / "tiny.gguf")

    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(tmp_path / "tiny.gguf").tensors}
    assert {t.tensor_type.name for t in tensors.values() if len(t.shape) == 2} == {"Q4_0"}
    weights = load_file(source / "model.safetensors")
    keys, values = (
        gguf.dequantize(tensors[f"blk.1.attn_{x}.weight"].data, gguf.GGMLQuantizationType.Q4_0) for x in "kv"
    )
    np.testing.assert_allclose(values, weights["model.layers.1.self_attn.v_proj.weight"], atol=1e-3)
    np.testing.assert_allclose(
        keys[32:36], weights["model.layers.1.self_attn.k_proj.weight"][[32, 48, 33, 49]], atol=1e-3
    )


def test_gguf_refuses_another_architecture(tmp_path):
    with pytest.raises(TabmindError, match="only on Llama models"):
        export_gguf(str(write_tiny_source(tmp_path, architecture="qwen3")), tmp_path / "tiny.gguf")
