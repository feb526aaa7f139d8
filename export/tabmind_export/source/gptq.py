"""GPTQ: round a matrix one column at a time, and let the columns still to come make up for each error."""

import torch
from torch import Tensor

from tabmind_export.source.blocks import Matrix, best_scales, nearest_levels
from tabmind_export.source.support import BLOCK

# Shrinks the inputs' correlations, the more so the fewer tokens there are for each column to estimate them from.
_DAMPING = 0.4
_COLUMNS_AT_ONCE = 64
_ROWS_AT_ONCE = 8192
_STRIP = 512


def quantise(weight: Tensor, inputs: Tensor) -> Matrix:
    """The 4-bit matrix whose products with `inputs`, `[tokens, columns]`, stay closest to those of `weight`."""
    # Columns with the largest inputs are rounded first, while there are most others left to compensate.
    order = inputs.square().sum(0).argsort()
    factor = torch.linalg.cholesky(_damped_second_moments(inputs[:, order]))
    cost = factor.diagonal().clone()
    feedback = factor.div_(cost).T.contiguous()
    restore = order.argsort()

    parts = []
    for rows in weight.split(_ROWS_AT_ONCE):
        # Scales are fixed beforehand, so blocks stay contiguous in the file whatever the order.
        scales = best_scales(rows, BLOCK, cost.square()[restore])
        levels = _round_with_feedback(
            rows.T.float().contiguous()[order], scales.T.contiguous()[order // BLOCK], feedback
        )
        parts.append(Matrix.pack(levels[restore].T, scales))
    return Matrix.stack(parts)


def _damped_second_moments(inputs: Tensor) -> Tensor:
    """Only the lower triangle, which is all that a Cholesky factorisation reads."""
    tokens, columns = inputs.shape
    moments = inputs.new_zeros(columns, columns)
    for start in range(0, columns, _STRIP):
        moments[start:, start : start + _STRIP] = inputs[:, start:].T @ inputs[:, start : start + _STRIP]
    diagonal = moments.diagonal()
    diagonal += _DAMPING * columns / tokens * (diagonal + diagonal.median()) / 2 + 1e-12
    return moments


def _round_with_feedback(columns: Tensor, scales: Tensor, feedback: Tensor) -> Tensor:
    """Round from the last column to the first. Row k of `feedback` weighs the later columns' errors into column k."""
    levels, errors = torch.empty_like(columns), torch.empty_like(columns)
    for end in range(len(columns), 0, -_COLUMNS_AT_ONCE):
        start = max(0, end - _COLUMNS_AT_ONCE)
        targets = torch.addmm(columns[start:end], feedback[start:end, end:], errors[end:])
        for k in reversed(range(start, end)):
            target = targets[k - start].addmv_(errors[k + 1 : end].T, feedback[k, k + 1 : end])
            levels[k] = level = nearest_levels(target, scales[k])
            torch.addcmul(columns[k], level, scales[k], value=-1, out=errors[k])
    return levels
