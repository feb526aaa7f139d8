"""The Q4_0 GGUF file that wllama runs in the benchmark, written without torch."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the bfloat16 that most checkpoints use)
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from tabmind.errors import TabmindError
from tabmind_bench.source import source_folder

_Q4_0 = gguf.GGMLQuantizationType.Q4_0


def export_gguf(model: str, out: Path) -> None:
    """Write a Llama model with a byte-level BPE tokenizer, from a hub id or folder, to the file `out`.

    Every matrix is Q4_0, the embedding too, so that the peer reads as few bytes per token as it can.
    """
    source = source_folder(model)
    config = _read(source / "config.json")
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    if config["model_type"] != "llama" or rope.get("rope_type", rope.get("type", "default")) != "default":
        raise TabmindError(f"wllama is measured only on Llama models with plain rotary embeddings, unlike {model}.")

    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f"{out.name}.partial")
    writer = gguf.GGUFWriter(partial, "llama", use_temp_file=True)
    _add_shape(writer, config | rope)
    _add_tokenizer(writer, source, config)
    for name, weight in _tensors(source, config):
        if weight.ndim == 2:
            writer.add_tensor(name, gguf.quants.quantize(weight, _Q4_0), raw_dtype=_Q4_0)
        else:
            writer.add_tensor(name, weight)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(out)


def _read(path: Path) -> dict[str, Any]:
    return dict(json.loads(path.read_bytes()))


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    head_size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _add_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = _read(source / "tokenizer.json")
    splitting = json.dumps(tokenizer["pre_tokenizer"])
    if tokenizer["model"]["type"] != "BPE" or "ByteLevel" not in splitting:
        raise TabmindError("wllama is measured only on models with a byte-level BPE tokenizer.")
    known = {index: (text, gguf.TokenType.NORMAL) for text, index in tokenizer["model"]["vocab"].items()}
    for token in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED
        known[token["id"]] = (token["content"], kind)
    tokens = [known.get(index, (f"[unused {index}]", gguf.TokenType.UNUSED)) for index in range(config["vocab_size"])]
    writer.add_tokenizer_model("gpt2")
    # llama.cpp names its ways of splitting text, and the choice doesn't change the time a token takes.
    writer.add_tokenizer_pre("smollm" if "Digits" in splitting else "llama-bpe" if "Regex" in splitting else "gpt-2")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(int(np.ravel(config["eos_token_id"])[0]))
    writer.add_add_bos_token(False)
    template = source / "chat_template.jinja"
    if template.exists():
        writer.add_chat_template(template.read_text(encoding="utf-8"))
    else:
        writer.add_chat_template(_read(source / "tokenizer_config.json")["chat_template"])


def _tensors(source: Path, config: dict[str, Any]) -> Iterator[tuple[str, NDArray[np.float32]]]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotated_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for path in sorted(source.glob("model*.safetensors")):
        with safe_open(path, "numpy") as file:
            for key in file.keys():  # noqa: SIM118  (not a dict)
                name = names.get_name(key, try_suffixes=(".weight", ".bias"))
                if name is None:
                    raise TabmindError(f"GGUF's Llama has no place for {key}.")
                weight = file.get_tensor(key).astype(np.float32)
                if heads := rotated_heads.get(key.split(".")[-2]):
                    weight = _pair_rotary_rows(weight, heads)
                yield name, weight


def _pair_rotary_rows(weight: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """transformers rotates row i of a head with row i + half, and llama.cpp rotates neighbours."""
    return weight[np.arange(len(weight)).reshape(heads, 2, -1).transpose(0, 2, 1).ravel()]
