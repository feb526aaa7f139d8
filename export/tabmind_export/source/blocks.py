"""The 4-bit format of MatMulNBits: blocks of 32 weights along a row, each `(code - 8) * scale`."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tabmind_export.source.support import BLOCK

LOWEST, HIGHEST = -8, 7
# Rows are independent, so an embedding is worked on in slices that keep the temporaries small.
ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Matrix:
    packed: Tensor  # uint8 [rows, blocks, BLOCK / 2], the earlier code in the low half of a byte
    scales: Tensor  # float16 [rows, blocks]

    @classmethod
    def pack(cls, levels: Tensor, scales: Tensor) -> "Matrix":
        codes = (levels - LOWEST).to(torch.uint8).reshape(len(levels), -1, BLOCK)
        return cls(codes[..., 0::2] | codes[..., 1::2] << 4, scales.half())

    @classmethod
    def stack(cls, parts: list["Matrix"]) -> "Matrix":
        if len(parts) == 1:
            return parts[0]
        return cls(torch.cat([part.packed for part in parts]), torch.cat([part.scales for part in parts]))

    def rows(self, index: Tensor | slice) -> "Matrix":
        return Matrix(self.packed[index], self.scales[index])

    def restored(self) -> Tensor:
        codes = torch.stack([self.packed & 15, self.packed >> 4], dim=-1).flatten(-2)
        return ((codes.float() + LOWEST) * self.scales.float()[..., None]).flatten(-2)


def storable(scales: Tensor) -> Tensor:
    """Scales as float16 will hold them, and never zero, so that they can divide."""
    rounded = scales.half().float()
    return torch.where(rounded == 0, 2.0**-24, rounded)


def full_range_scales(blocks: Tensor) -> Tensor:
    """Map each block's largest weight to -8. The scale takes its sign, so that no level goes unused."""
    return blocks.gather(-1, blocks.abs().argmax(-1, keepdim=True)) / LOWEST


def nearest_levels(weights: Tensor, scales: Tensor) -> Tensor:
    return (weights / scales).round_().clamp_(LOWEST, HIGHEST)


def round_to_nearest(weight: Tensor) -> Matrix:
    parts = []
    for rows in weight.split(ROWS_AT_ONCE):
        blocks = rows.float().unflatten(1, (-1, BLOCK))
        scales = storable(full_range_scales(blocks))
        parts.append(Matrix.pack(nearest_levels(blocks, scales), scales[..., 0]))
    return Matrix.stack(parts)
