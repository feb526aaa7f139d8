"""The 4-bit format of MatMulNBits: blocks of weights along a row, each weight `(code - 8) * scale`."""

from dataclasses import dataclass

import torch
from torch import Tensor

LOWEST, HIGHEST = -8, 7
# Rows are independent, so matrices are worked on in slices whose temporaries stay in the processor's cache.
_WEIGHTS_AT_ONCE = 2**17
# Multiples of the full-range scale. A smaller one clips the largest weight to round the others more finely.
_CANDIDATES = (0.86, 0.9, 0.93, 0.96, 0.98, 1.0, 1.03, 1.06, 1.1)


@dataclass(frozen=True)
class Matrix:
    packed: Tensor  # uint8 [rows, blocks, block size / 2], the earlier code in the low half of a byte
    scales: Tensor  # float16 [rows, blocks]

    @classmethod
    def pack(cls, levels: Tensor, scales: Tensor) -> "Matrix":
        codes = (levels - LOWEST).to(torch.uint8).reshape(*scales.shape, -1)
        return cls((codes[..., 0::2] | codes[..., 1::2] << 4).contiguous(), scales.half())

    @classmethod
    def stack(cls, parts: list["Matrix"]) -> "Matrix":
        if len(parts) == 1:
            return parts[0]
        return cls(torch.cat([part.packed for part in parts]), torch.cat([part.scales for part in parts]))

    def rows(self, index: Tensor | slice) -> "Matrix":
        return Matrix(self.packed[index], self.scales[index])

    def restored(self) -> Tensor:
        codes = torch.stack([self.packed & 15, self.packed >> 4], dim=-1).flatten(-2)
        return codes.float().add_(LOWEST).mul_(self.scales.float()[..., None]).flatten(-2)


def nearest_levels(weights: Tensor, scales: Tensor) -> Tensor:
    return (weights / scales).round_().clamp_(LOWEST, HIGHEST)


def round_to_nearest(weight: Tensor, block: int, scales: Tensor | None = None) -> Matrix:
    """Without `scales`, each block's scale just covers its largest weight."""
    parts = []
    for rows in _slices(weight):
        blocks = weight[rows].float().unflatten(1, (-1, block))
        chosen = _storable(_full_range_scales(blocks)) if scales is None else scales[rows, :, None]
        parts.append(Matrix.pack(nearest_levels(blocks, chosen), chosen[..., 0]))
    return Matrix.stack(parts)


def best_scales(weight: Tensor, block: int, cost: Tensor) -> Tensor:
    """For each block, the scale with the least squared rounding error, where an error in column k weighs `cost[k]`."""
    cost = cost.reshape(-1, block)
    parts = []
    for rows in _slices(weight):
        blocks = weight[rows].float().unflatten(1, (-1, block))
        candidates = _storable(_full_range_scales(blocks) * torch.tensor(_CANDIDATES))
        errors = [
            nearest_levels(blocks, scales).mul_(scales).sub_(blocks).square_().mul_(cost).sum(-1)
            for scales in candidates.split(1, dim=-1)
        ]
        parts.append(candidates.gather(-1, torch.stack(errors, -1).argmin(-1, keepdim=True))[..., 0])
    return torch.cat(parts)


def _slices(weight: Tensor) -> list[slice]:
    step = max(1, _WEIGHTS_AT_ONCE // weight.shape[1])
    return [slice(start, start + step) for start in range(0, len(weight), step)]


def _full_range_scales(blocks: Tensor) -> Tensor:
    """Map each block's largest weight to -8. The scale takes its sign, so that no level goes unused."""
    low, high = blocks.amin(-1, keepdim=True), blocks.amax(-1, keepdim=True)
    return torch.where(high > -low, high, low) / LOWEST


def _storable(scales: Tensor) -> Tensor:
    """Scales as float16 will hold them, and never zero, so that they can divide."""
    rounded = scales.half().float()
    return torch.where(rounded == 0, 2.0**-24, rounded)
