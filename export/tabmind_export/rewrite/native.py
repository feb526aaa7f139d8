"""Tunes a graph for native onnxruntime on a CPU, as it is loaded. The weights stay as they are."""

from tabmind_export.rewrite.attention import separate_head_norms
from tabmind_export.rewrite.graph import Graph, set_attribute

_INT8 = 4  # MatMulNBits then multiplies the packed weights, where it would expand them to floats in every run


def for_native_cpu(content: bytes) -> bytes:
    graph = Graph(content)
    for node in graph.nodes_of("MatMulNBits"):
        set_attribute(node, "accuracy_level", _INT8)
    separate_head_norms(graph)
    return graph.serialize()
