"""A model with MiniCPM5-2B's layers and vocabulary, and almost no width: it costs the host what the real one does."""

import json
import shutil
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

from tabmind.manifest import TEXT_FILES
from tabmind_server.models.entries import Entry
from tabmind_server.models.store import StoredModel
from tabmind_server.site.cache import cached_folder

LAYERS, VOCABULARY = 42, 130_560
_WIDTH = 128
_ZIPF = 1.5  # the likeliest token then has 38%, and the nucleus of 95% some 230 tokens
_FIRST_WORD = 300  # the ids before it are control tokens and single bytes


def deep_shape(tokenizer_of: StoredModel) -> StoredModel:
    def fill(folder: Path) -> None:
        for name in TEXT_FILES:
            if tokenizer_of.locate(name).exists():
                shutil.copyfile(tokenizer_of.locate(name), folder / name)
        config = json.loads((folder / "config.json").read_bytes())
        config |= {"num_hidden_layers": LAYERS, "vocab_size": VOCABULARY, "tie_word_embeddings": False}
        config |= dict.fromkeys(("hidden_size", "intermediate_size"), _WIDTH)
        config |= {"head_dim": _WIDTH // 2, "num_attention_heads": 2, "num_key_value_heads": 1}
        (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
        save_file(_weights(), folder / "model.safetensors", {"format": "pt"})

    folder = cached_folder("deep-shape", Path(__file__).read_bytes() + tokenizer_of.root.name.encode(), fill)
    return StoredModel("deep-shape", Entry(source=str(folder)))


def _weights() -> dict[str, NDArray[np.float16]]:
    """Random ones would make every token as likely, which no sampler meets. These give a language's long tail."""
    generator = np.random.default_rng(0)

    def noise(rows: int) -> NDArray[np.float64]:
        return generator.normal(0, 0.002, (rows, _WIDTH))

    embedding, head = noise(VOCABULARY), noise(VOCABULARY)
    embedding[:, 0] = 1  # so the final norm gives sqrt(width) there, and next to nothing elsewhere
    head[:, 0] = -_ZIPF * np.log(np.roll(np.arange(1, VOCABULARY + 1), _FIRST_WORD)) / np.sqrt(_WIDTH)
    weights = {"model.embed_tokens": embedding, "lm_head": head, "model.norm": np.ones(_WIDTH)}
    for layer in range(LAYERS):
        parts = {f"self_attn.{name}_proj": noise(_WIDTH // (2 if name in "kv" else 1)) for name in "qkvo"}
        parts |= {f"mlp.{name}_proj": noise(_WIDTH) for name in ("gate", "up", "down")}
        parts |= {f"{name}_layernorm": np.ones(_WIDTH) for name in ("input", "post_attention")}
        weights |= {f"model.layers.{layer}.{name}": values for name, values in parts.items()}
    return {f"{name}.weight": values.astype(np.float16) for name, values in weights.items()}
