"""Quantises every matrix of a model."""

from torch import Tensor, nn

from tabmind_export.progress import Progress, Report
from tabmind_export.source.blocks import Matrix, round_to_nearest
from tabmind_export.source.network import Network, is_tied

Matrices = dict[nn.Module, Matrix]


def round_model(network: Network, report: Report) -> Matrices:
    modules = [module for module in network.modules() if isinstance(module, nn.Linear)]
    matrices: Matrices = {}
    for module in modules:
        matrices[module] = round_to_nearest(module.weight)
        report(Progress("Rounding to 4 bits", len(matrices), len(modules)))
    embedding = network.model.embed_tokens
    matrices[embedding] = matrices[network.lm_head] if is_tied(network) else round_to_nearest(embedding.weight)
    return matrices


def calibrate_model(network: Network, texts: list[Tensor], report: Report) -> Matrices:
    raise NotImplementedError
