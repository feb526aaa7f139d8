"""Lays a quantised model out as the named arrays that the graph refers to."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tabmind.errors import TabmindError
from tabmind_export.source.blocks import Matrix
from tabmind_export.source.calibration import Matrices
from tabmind_export.source.network import Network, is_tied, rotary_tables

EMBEDDING = "model.embed_tokens"


@dataclass(frozen=True)
class Part:
    """Some columns of a matrix: all of them, unless it is too large for one GPU binding."""

    packed: str
    scales: str
    rows: int
    columns: int
    block: int

    @property
    def lookup_scales(self) -> str:
        """The same stored scales with a last axis of 1, which GatherBlockQuantized needs and MatMulNBits rejects."""
        return f"{self.scales}_3d"


class Tensors:
    def __init__(self, network: Network, matrices: Matrices, max_bytes: int) -> None:
        self.arrays: dict[str, NDArray[Any]] = {}
        self.parts: dict[str, list[Part]] = {}
        self._max_bytes = max_bytes

        self._add_rotary(network)
        self._add_matrix(EMBEDDING, matrices[network.model.embed_tokens])
        for index, layer in enumerate(network.model.layers):
            self._add_layer(f"model.layers.{index}", layer, matrices)
        self._add("model.norm.weight", network.model.norm.weight)
        if is_tied(network):
            self.parts["lm_head"] = self.parts[EMBEDDING]
        else:
            self._add_matrix("lm_head", matrices[network.lm_head])

    def _add(self, name: str, tensor: Tensor) -> None:
        array = (tensor.half() if tensor.is_floating_point() else tensor).numpy()
        if not np.isfinite(array).all():
            raise TabmindError(f"{name} overflows float16, so this model cannot run as q4f16. Choose another model.")
        self.arrays[name] = array

    def _add_rotary(self, network: Network) -> None:
        positions = network.config.max_position_embeddings
        head_dim = network.model.layers[0].self_attn.head_dim
        if positions * head_dim > self._max_bytes:
            raise TabmindError(
                f"The rotary table for {positions} positions exceeds a GPU binding. "
                f"Lower max_position_embeddings in config.json to {self._max_bytes // head_dim}."
            )
        # transformers repeats each angle in the second half.
        for name, table in zip(
            ("cos_cache", "sin_cache"), rotary_tables(network, torch.arange(positions)), strict=True
        ):
            self._add(name, table[0, :, : head_dim // 2])

    def _add_layer(self, prefix: str, layer: nn.Module, matrices: Matrices) -> None:
        linears = {}
        for name, module in layer.named_modules(prefix=prefix):
            if isinstance(module, nn.Linear):
                linears[name] = [module]
            elif name.endswith("norm"):
                self._add(f"{name}.weight", module.weight)
        # The kernel that also norms q and k takes them apart; without that norm, one product is faster than three.
        if f"{prefix}.self_attn.q_norm.weight" not in self.arrays:
            linears[f"{prefix}.self_attn.qkv_proj"] = [linears.pop(f"{prefix}.self_attn.{x}_proj")[0] for x in "qkv"]
        for name, modules in linears.items():
            self._add_matrix(name, Matrix.stack([matrices[module] for module in modules]))
            if modules[0].bias is not None:
                self._add(f"{name}.bias", torch.cat([module.bias for module in modules]))

    def _add_matrix(self, name: str, matrix: Matrix) -> None:
        # By columns, as a lookup in a table split by rows would need arithmetic on the token ids.
        rows, blocks, block_bytes = matrix.packed.shape
        block = 2 * block_bytes
        count = -(-blocks // (self._max_bytes // (rows * block_bytes)))
        pieces = zip(matrix.packed.tensor_split(count, 1), matrix.scales.tensor_split(count, 1), strict=True)
        self.parts[name] = []
        for index, (packed, scales) in enumerate(pieces):
            stem = name if count == 1 else f"{name}.{index}"
            part = Part(f"{stem}.packed", f"{stem}.scales", rows, packed.shape[1] * block, block)
            self._add(part.packed, packed)
            self._add(part.scales, scales)
            self.parts[name].append(part)
