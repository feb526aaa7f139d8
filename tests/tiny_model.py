"""A small seeded random chat model in safetensors, for tests that need a real export."""

import json
import math
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

SPECIAL_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
VOCAB_SIZE = 512


def write_tiny_source(folder, *, architecture="llama", seed=0, **config_overrides) -> Path:
    """Write the model. Its matrices lie on the 4-bit grid, so `--fast` exports it without loss."""
    folder = Path(folder)
    settings = {
        "vocab_size": VOCAB_SIZE,
        "hidden_size": 128,
        "intermediate_size": 256,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 32,
        "max_position_embeddings": 4096,
        "tie_word_embeddings": True,
        "pad_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    if architecture == "smollm3":
        settings["no_rope_layer_interval"] = 2
    config = transformers.AutoConfig.for_model(architecture, **settings | config_overrides)
    model = transformers.AutoModelForCausalLM.from_config(config).requires_grad_(False)
    _randomise(model, torch.Generator().manual_seed(seed))
    model.save_pretrained(folder)
    write_tokenizer(folder)
    return folder


def _randomise(model, generator):
    for name, parameter in model.named_parameters():
        noise = torch.randn(parameter.shape, generator=generator)
        if name == "model.norm.weight":
            # Random signs keep a tied head from repeating its input; the size spreads the logits for clear margins.
            parameter.copy_(noise.sign() * 6)
        elif name.endswith("norm.weight"):
            parameter.copy_(1 + noise / 4)
        elif name.endswith("bias"):
            parameter.copy_(noise / 4)
        else:
            # Sharp attention makes the output depend on single tokens far back.
            gain = 1.5 if name.endswith(("q_proj.weight", "k_proj.weight")) else 1
            lookup_only = name.endswith("embed_tokens.weight") and not model.config.tie_word_embeddings
            block = math.gcd(parameter.shape[1], 128) if lookup_only else 32
            parameter.copy_(_on_grid(noise * gain / parameter.shape[1] ** 0.5, block))
    # Special tokens and bytes that are not printable ASCII get logits near zero, and so are never the greedy choice.
    silent = [index for index, token in enumerate(_vocabulary()) if not _is_printable(token)]
    model.lm_head.weight[[index for index in silent if index < model.config.vocab_size]] /= 8


def _on_grid(weight, block):
    blocks = weight.reshape(-1, block)
    scales = (blocks.gather(1, blocks.abs().argmax(1, keepdim=True)) / -8).half().float()
    return ((blocks / scales).round().clamp(-8, 7) * scales).reshape(weight.shape)


def _merges():
    pairs = [(first, second) for first in "Ġtnsrhldcmeaoi" for second in "etaoinshrdlcumwfgyp"]
    return pairs[: VOCAB_SIZE - 256 - len(SPECIAL_TOKENS)]


def _vocabulary():
    return [*SPECIAL_TOKENS, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, _merges())]


def _is_printable(token):
    return token not in SPECIAL_TOKENS and token.replace("Ġ", " ").isascii()


def write_tokenizer(folder):
    tokenizer = Tokenizer(models.BPE({token: index for index, token in enumerate(_vocabulary())}, _merges()))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(SPECIAL_TOKENS)
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "pad_token": SPECIAL_TOKENS[0],
        "bos_token": SPECIAL_TOKENS[1],
        "eos_token": SPECIAL_TOKENS[2],
        "chat_template": CHATML,
    }
    (folder / "tokenizer_config.json").write_text(json.dumps(settings, indent=1), encoding="utf-8")
