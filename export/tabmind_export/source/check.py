"""Holds the exported graph to the source model, on text that calibration never saw."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tabmind.errors import TabmindError
from tabmind_export.progress import Progress, Report
from tabmind_export.source.network import Network, in_float32, run_decoder
from tabmind_export.source.runner import Runner

# Rounding to nearest costs the smallest real models about 0.3. A miswired graph costs several nats.
MAX_MEAN_KL = 1.0
_FLOAT16_MAX = torch.finfo(torch.float16).max


@dataclass(frozen=True)
class Fidelity:
    mean_kl: float
    top_token_agreement: float


def run_source(network: Network, texts: list[Tensor], report: Report) -> Tensor:
    """What the source model feeds its head. Fails if a value on the way would overflow float16.

    The graph's own run can't show that: the CPU computes in float32 much of what a GPU keeps in float16.
    """
    hooks = [
        module.register_forward_hook(partial(_require_float16_range, name))
        for name, module in network.model.named_modules(prefix="model")
        if isinstance(module, nn.Linear) or name.endswith("norm")
    ]
    states = run_decoder(network, texts, "Running the source model", report)
    for hook in hooks:
        hook.remove()
    return states


def _require_float16_range(name: str, module: nn.Module, inputs: tuple[Any, ...], output: Tensor) -> None:
    peak = float(torch.maximum(inputs[0].abs().max(), output.abs().max()))
    if not peak <= _FLOAT16_MAX:
        raise TabmindError(
            f"Activations at {name} reach {peak:.3g} and overflow float16, which ends at {_FLOAT16_MAX:.0f}. "
            "This model would write nonsense as q4f16. Choose another model."
        )


def compare(graph: Path, network: Network, texts: list[Tensor], states: Tensor, report: Report) -> Fidelity:
    step, total = "Checking against the source model", sum(map(len, texts))
    report(Progress(step, 0, total))
    runner = Runner(graph)
    divergence, agreed, done = 0.0, 0, 0
    with in_float32(network.lm_head):
        for logits in chain.from_iterable(map(runner.logits, texts)):
            if not logits.isfinite().all():
                raise TabmindError("The exported graph overflows float16 in its logits. Choose another model.")
            ours = logits.log_softmax(-1)
            theirs = network.lm_head(states[done : done + len(logits)]).log_softmax(-1)
            divergence += float(nn.functional.kl_div(ours, theirs, reduction="sum", log_target=True))
            agreed += int((ours.argmax(-1) == theirs.argmax(-1)).sum())
            done += len(logits)
            report(Progress(step, done, total))
    fidelity = Fidelity(divergence / total, agreed / total)
    if not fidelity.mean_kl <= MAX_MEAN_KL:
        raise TabmindError(
            f"The export is too far from its source: mean KL {fidelity.mean_kl:.2f} where {MAX_MEAN_KL} is the limit, "
            f"and the same top token at {fidelity.top_token_agreement:.0%} of positions. "
            "If you used --fast, export without it; otherwise choose another model."
        )
    return fidelity
