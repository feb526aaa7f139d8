"""Catches a device that computes wrong numbers without an error.

The server records what a model predicts along a fixed token sequence, and the device is fed the same sequence.
The sequence repeats itself, so that any chat model predicts it by a wide margin, and it needs no tokenizer.
"""

import random
from collections.abc import Mapping
from typing import Any

import numpy as np

from tabmind.backend import Backend, Logits

FILE = "known-answers.json"
FORMAT = 1
_PERIOD = 23  # three of them make a prefill of 64, which takes the kernels for long prompts
_STEPS = 6
_COMPARED_POSITIONS = 4
_COMPARED_TOKENS = 4
# As a share of how far the best logit stands above the mean. Healthy adapters measured up to 0.025.
TOLERANCE = 0.12


async def record(backend: Backend, vocabulary_size: int) -> dict[str, Any]:
    tokens = random.Random(0).sample(range(vocabulary_size // 50, vocabulary_size // 2), _PERIOD) * 3
    rows = await _teacher_force(backend, tokens)
    ranked = [np.argsort(-row)[:_COMPARED_TOKENS] for row in rows]
    margins = [row[ids[0]] - row[ids[1]] for row, ids in zip(rows, ranked, strict=True)]
    widest = sorted(np.argsort(margins)[-_COMPARED_POSITIONS:].tolist())
    answers = [{"step": i, "ids": ranked[i].tolist(), "logits": rows[i][ranked[i]].tolist()} for i in widest]
    return {"format": FORMAT, "tokens": tokens, "answers": answers}


async def deviation(backend: Backend, known: Mapping[str, Any]) -> float:
    """How far the backend is from the record, in the units of TOLERANCE. One noisy position is forgiven."""
    rows = await _teacher_force(backend, known["tokens"])
    if not all(np.isfinite(row).all() for row in rows):
        return float("inf")
    errors = []
    for answer in known["answers"]:
        row, expected = rows[answer["step"]], np.array(answer["logits"])
        errors.append(max(np.abs(row[answer["ids"]] - expected).max(), row.max() - expected[0]) / expected[0])
    return float(sorted(errors)[-2])


async def _teacher_force(backend: Backend, tokens: list[int]) -> list[Logits]:
    """Centred logits from one prefill and some single steps, as these use different kernels."""
    start = len(tokens) - _STEPS + 1
    rows = []
    for position, end in zip([0, *range(start, len(tokens))], range(start, len(tokens) + 1), strict=True):
        logits = await backend.forward(tokens[position:end], position)
        with np.errstate(invalid="ignore"):
            rows.append(logits - logits.mean())
    return rows
