"""The source model in transformers. It stays in its stored precision, and runs in float32 one layer at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor, nn

from tabmind.errors import TabmindError
from tabmind_export.progress import Progress, Report
from tabmind_export.source.checkpoint import Checkpoint
from tabmind_export.source.support import for_transformers_4

# The supported classes share their attribute names, but no base class that declares them.
Network: TypeAlias = Any
Layer: TypeAlias = Any

_EACH_TEXT_ALONE = "tabmind_each_text_alone"


def load(checkpoint: Checkpoint) -> Network:
    transformers.AttentionInterface.register(_EACH_TEXT_ALONE, _attend)
    config = transformers.AutoConfig.for_model(**for_transformers_4(checkpoint.config))
    try:
        loaded: Any = transformers.AutoModelForCausalLM.from_pretrained(
            checkpoint.folder,
            config=config,
            generation_config=transformers.GenerationConfig(),
            dtype="auto",
            attn_implementation=_EACH_TEXT_ALONE,
            use_safetensors=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
        )
    except SafetensorError as error:
        raise TabmindError(f"The weights of {checkpoint.name} are damaged ({error}). Get an intact copy.") from error
    network, loading = loaded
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


def rotary_tables(network: Network, positions: Tensor) -> tuple[Tensor, Tensor]:
    cos, sin = network.model.rotary_emb(torch.empty(0), positions[None])
    return cos, sin


def run_decoder(network: Network, texts: list[Tensor], step: str, report: Report) -> Tensor:
    """What the head is fed at every position, `[tokens, hidden]`. The texts go through each module together."""
    model = network.model
    lengths = [len(ids) for ids in texts]
    rotary = rotary_tables(network, torch.cat([torch.arange(length) for length in lengths]))
    hidden = model.embed_tokens(torch.cat(texts)[None]).float()
    for index, layer in enumerate(model.layers):
        report(Progress(step, index, len(model.layers)))
        with in_float32(layer):
            hidden = layer(hidden, position_embeddings=rotary, lengths=lengths)
    with in_float32(model.norm):
        normed: Tensor = model.norm(hidden)
    return normed[0]


def _attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, *, lengths: list[int], **options: Any
) -> tuple[Tensor, None]:
    """Causal attention over texts laid end to end, none of which sees another."""
    outputs = [
        nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True, scale=options["scaling"], enable_gqa=True)
        for q, k, v in zip(query.split(lengths, 2), key.split(lengths, 2), value.split(lengths, 2), strict=True)
    ]
    return torch.cat(outputs, 2).transpose(1, 2), None
