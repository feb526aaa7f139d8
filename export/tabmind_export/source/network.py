"""The source model in transformers. It stays in its stored precision, and runs in float32 one layer at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor, nn

from tabmind.errors import TabmindError
from tabmind_export.source.checkpoint import Checkpoint
from tabmind_export.source.support import for_transformers_4

# The supported classes share their attribute names, but no base class that declares them.
Network: TypeAlias = Any
Layer: TypeAlias = Any


def load(checkpoint: Checkpoint) -> Network:
    config = transformers.AutoConfig.for_model(**for_transformers_4(checkpoint.config))
    try:
        network, loading = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint.folder,
            config=config,
            generation_config=transformers.GenerationConfig(),
            dtype="auto",
            attn_implementation="sdpa",
            use_safetensors=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    except SafetensorError as error:
        raise TabmindError(f"The weights of {checkpoint.name} are damaged ({error}). Get an intact copy.") from error
    # transformers fills such gaps with random numbers and carries on.
    for key, fault in (("missing_keys", "missing"), ("mismatched_keys", "misshapen"), ("unexpected_keys", "left over")):
        if names := loading[key]:
            raise TabmindError(
                f"The weights of {checkpoint.name} do not fit its config.json: {len(names)} are {fault}, "
                f"such as {names[0]}. Get an intact copy of the model."
            )
    return network.requires_grad_(False)


def is_tied(network: Network) -> bool:
    return network.lm_head.weight is network.model.embed_tokens.weight


@contextmanager
def in_float32(module: nn.Module) -> Iterator[None]:
    """Give `module` float32 copies of its weights, which the block is free to overwrite."""
    stored = [(parameter, parameter.data) for parameter in module.parameters()]
    for parameter, data in stored:
        parameter.data = data.to(torch.float32, copy=True)
    try:
        yield
    finally:
        for parameter, data in stored:
            parameter.data = data


def rotary_tables(network: Network, length: int) -> tuple[Tensor, Tensor]:
    cos, sin = network.model.rotary_emb(torch.empty(0), torch.arange(length)[None])
    return cos, sin


def run_layer(network: Network, layer: Layer, hidden: Tensor) -> Tensor:
    """One decoder layer over a whole sequence, `[1, n, hidden]`. With no mask, transformers attends causally."""
    output: Tensor = layer(hidden, attention_mask=None, position_embeddings=rotary_tables(network, hidden.shape[1]))
    return output
