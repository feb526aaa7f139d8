"""Quantises every matrix of a model, by plain rounding or calibrated on text."""

import math
from functools import partial

import torch
from torch import Tensor, nn

from tabmind_export.progress import Progress, Report
from tabmind_export.source import gptq
from tabmind_export.source.blocks import Matrix, best_scales, round_to_nearest
from tabmind_export.source.network import Network, is_tied, run_decoder
from tabmind_export.source.support import BLOCK

Matrices = dict[nn.Module, Matrix]

# A table that is only looked up in is not bound to the block size of the matrix kernels.
_LOOKUP_BLOCK = 128


def round_model(network: Network, report: Report) -> Matrices:
    modules = [module for module in network.modules() if isinstance(module, nn.Linear)]
    matrices: Matrices = {}
    for module in modules:
        matrices[module] = round_to_nearest(module.weight, BLOCK)
        report(Progress("Rounding to 4 bits", len(matrices), len(modules)))
    return _with_embedding(network, matrices)


def calibrate_model(network: Network, texts: list[Tensor], report: Report) -> Matrices:
    """One pass over the texts. Each matrix is quantised as they reach it, on inputs from those quantised before."""
    matrices: Matrices = {}

    def quantise(siblings: list[nn.Linear], _: nn.Module, inputs: tuple[Tensor]) -> None:
        matrix = gptq.quantise(torch.cat([module.weight for module in siblings]), inputs[0][0])
        start = 0
        for module in siblings:
            matrices[module] = matrix.rows(slice(start, start + module.out_features))
            module.weight.copy_(matrices[module].restored())
            start += module.out_features

    hooks = []
    for layer in network.model.layers:
        attention, mlp = layer.self_attn, layer.mlp
        # Matrices with the same input, the one that runs first in front.
        for siblings in (
            [attention.q_proj, attention.k_proj, attention.v_proj],
            [attention.o_proj],
            [mlp.gate_proj, mlp.up_proj],
            [mlp.down_proj],
        ):
            hooks.append(siblings[0].register_forward_pre_hook(partial(quantise, siblings)))
    hidden = run_decoder(network, texts, "Calibrating 4-bit weights", report)
    for hook in hooks:
        hook.remove()
    report(Progress("Calibrating the output layer"))
    matrices[network.lm_head] = gptq.quantise(network.lm_head.weight, hidden)
    return _with_embedding(network, matrices)


def _with_embedding(network: Network, matrices: Matrices) -> Matrices:
    embedding = network.model.embed_tokens
    if is_tied(network):
        return matrices | {embedding: matrices[network.lm_head]}
    block = math.gcd(embedding.embedding_dim, _LOOKUP_BLOCK)
    scales = best_scales(embedding.weight, block, torch.ones(embedding.embedding_dim))
    return matrices | {embedding: round_to_nearest(embedding.weight, block, scales)}
