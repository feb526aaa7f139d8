"""The forward pass that Optimum traces in place of the model's own, shaped for WebGPU's fused kernels."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor

from tabmind_export.source import operators
from tabmind_export.source.network import Layer, Network
from tabmind_export.source.operators import stored
from tabmind_export.source.tensors import EMBEDDING, Tensors


class FusedDecoder:
    def __init__(self, network: Network, tensors: Tensors) -> None:
        self._layers = network.model.layers
        self._heads: int = network.config.num_attention_heads
        self._epsilon = float(network.config.rms_norm_eps)
        self._tensors = tensors

    def forward(
        self,
        input_ids: Tensor,
        seqlens_k: Tensor,
        total_sequence_length: Tensor,
        logit_positions: Tensor,
        past_key_values: Sequence[Sequence[Tensor]],
    ) -> tuple[Tensor, ...]:
        """The logits, then each layer's keys and values."""
        residual = self._embed(input_ids)
        normed = operators.rms_norm(residual, stored("model.layers.0.input_layernorm.weight"), self._epsilon)
        present = []
        for index, (layer, past) in enumerate(zip(self._layers, past_key_values, strict=True)):
            name = f"model.layers.{index}"
            rotary = [stored("cos_cache"), stored("sin_cache")] if getattr(layer.self_attn, "use_rope", True) else []
            qkv = self._project_qkv(f"{name}.self_attn", layer, normed)
            attended, *cache = operators.attention(qkv, past, [seqlens_k, total_sequence_length], rotary, self._heads)
            present += cache

            next_norm = f"model.layers.{index + 1}.input_layernorm"
            if layer is self._layers[-1]:
                # Nothing attends after this, so the other positions have no more to give.
                attended, residual = (x.index_select(1, logit_positions) for x in (attended, residual))
                next_norm = "model.norm"
            update = self._project(f"{name}.self_attn.o_proj", attended)
            normed, residual = self._add_norm(f"{name}.post_attention_layernorm", residual, update)
            normed, residual = self._add_norm(next_norm, residual, self._mlp(f"{name}.mlp", normed))
        return self._project("lm_head", normed).float(), *present

    def _embed(self, input_ids: Tensor) -> Tensor:
        pieces = [
            operators.gather_4bit(stored(part.packed), input_ids, stored(part.lookup_scales), part.columns, part.block)
            for part in self._tensors.parts[EMBEDDING]
        ]
        return torch.cat(pieces, dim=2) if len(pieces) > 1 else pieces[0]

    def _project(self, name: str, x: Tensor) -> Tensor:
        parts = self._tensors.parts[name]
        pieces = x.split([part.columns for part in parts], dim=2) if len(parts) > 1 else [x]
        bias = stored(f"{name}.bias") if f"{name}.bias" in self._tensors.arrays else None
        terms: list[Tensor] = []
        for piece, part in zip(pieces, parts, strict=True):
            weights = stored(part.packed), stored(part.scales)
            terms.append(operators.matmul_4bit(piece, *weights, None if terms else bias, part.rows, part.columns))
        return reduce(torch.add, terms)

    def _project_qkv(self, name: str, layer: Layer, x: Tensor) -> list[Tensor | None]:
        if f"{name}.qkv_proj" in self._tensors.parts:
            return [self._project(f"{name}.qkv_proj", x), None, None]
        query, key, value = (self._project(f"{name}.{which}_proj", x) for which in "qkv")
        head_dim = layer.self_attn.head_dim
        return [
            self._norm_heads(f"{name}.q_norm", query, head_dim),
            self._norm_heads(f"{name}.k_norm", key, head_dim),
            value,
        ]

    def _norm_heads(self, name: str, x: Tensor, head_dim: int) -> Tensor:
        normed = operators.rms_norm(x.reshape(1, -1, head_dim), stored(f"{name}.weight"), self._epsilon)
        return normed.reshape(1, -1, int(x.shape[2]))

    def _add_norm(self, name: str, residual: Tensor, update: Tensor) -> tuple[Tensor, Tensor]:
        return operators.add_rms_norm(residual, update, stored(f"{name}.weight"), self._epsilon)

    def _mlp(self, name: str, x: Tensor) -> Tensor:
        # WebGPU fuses the norm, both products and SiLU into one kernel, but only if gate and up are separate.
        gate, up = self._project(f"{name}.gate_proj", x), self._project(f"{name}.up_proj", x)
        return self._project(f"{name}.down_proj", gate * gate.sigmoid() * up)
