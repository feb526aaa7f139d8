"""Tells Optimum the graph contract, and has it trace the fused forward pass."""

from typing import Any

import torch
from optimum.exporters.onnx import OnnxConfig
from optimum.exporters.onnx.model_patcher import ModelPatcher
from optimum.utils import NormalizedTextConfig

from tabmind_export.source.fused import FusedDecoder
from tabmind_export.source.network import Network

Shapes = dict[str, tuple[int | str, ...]]


class FusedOnnxConfig(OnnxConfig):  # type: ignore[misc]
    NORMALIZED_CONFIG_CLASS = NormalizedTextConfig

    def __init__(self, network: Network, decoder: FusedDecoder) -> None:
        config = network.config
        super().__init__(config, task="text-generation", int_dtype="int32", float_dtype="fp16")
        self._decoder = decoder
        self._layers = config.num_hidden_layers
        self._cache = (1, config.num_key_value_heads, "capacity", network.model.layers[0].self_attn.head_dim)
        caches = [f"{layer}.{kind}" for layer in range(self._layers) for kind in ("key", "value")]
        self.input_shapes: Shapes = {
            "input_ids": (1, "sequence_length"),
            "seqlens_k": (1,),
            "total_sequence_length": (1,),
            "logit_positions": ("logit_count",),
            **{f"past_key_values.{name}": self._cache for name in caches},
        }
        self.output_shapes: Shapes = {
            "logits": (1, "logit_count", config.vocab_size),
            **{f"present.{name}": self._cache for name in caches},
        }

    @property
    def inputs(self) -> dict[str, dict[int, str]]:
        return _dynamic_axes(self.input_shapes)

    @property
    def outputs(self) -> dict[str, dict[int, str]]:
        return _dynamic_axes(self.output_shapes)

    def generate_dummy_inputs(self, framework: str = "pt", **shapes: int) -> dict[str, Any]:
        def zeros(shape: tuple[int | str, ...], dtype: torch.dtype) -> torch.Tensor:
            return torch.zeros([1 if isinstance(size, str) else size for size in shape], dtype=dtype)

        integers = {name: zeros(shape, torch.int32) for name, shape in self.input_shapes.items() if "." not in name}
        past = [[zeros(self._cache, torch.float16) for _ in ("key", "value")] for _ in range(self._layers)]
        return {**integers, "past_key_values": past}

    def patch_model_for_export(self, model: Network, model_kwargs: dict[str, Any] | None = None) -> ModelPatcher:
        patcher = ModelPatcher(self, model)
        patcher.patched_forward = self._decoder.forward
        return patcher


def _dynamic_axes(shapes: Shapes) -> dict[str, dict[int, str]]:
    return {
        name: {axis: size for axis, size in enumerate(shape) if isinstance(size, str)} for name, shape in shapes.items()
    }
