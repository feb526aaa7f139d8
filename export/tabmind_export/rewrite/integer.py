"""Projections as 8-bit integer products, the one fast matrix kernel of onnxruntime's WebAssembly build.

One byte can't hold a Llama's activations, whose outliers are thousands of times the rest. So each token is scaled by
its own largest value and written as two bytes, a coarse and a fine one, which go through the product as two rows.
Reading the weights dominates a decode step, so the second row costs little.
"""

import numpy as np
from onnx import NodeProto

from tabmind_export.rewrite.blocks import finish_projection
from tabmind_export.rewrite.graph import CONTRIB, Graph
from tabmind_export.rewrite.matrices import Matrix, to_bytes
from tabmind_export.rewrite.weights import Weights, spans

_COARSE, _FINE = 127, 254


class IntegerProjections:
    def __init__(self, graph: Graph, weights: Weights) -> None:
        self._graph = graph
        self._weights = weights
        self._encoded: dict[str, tuple[str, str]] = {}
        self._one = graph.constant(1, np.float32)
        # Both sides are unsigned: x86 without VNNI overflows when it multiplies unsigned by signed bytes.
        self._zero_point = graph.constant(128, np.uint8)
        self._first_axis = graph.constant([0])

    def replace(self, node: NodeProto, matrix: Matrix) -> None:
        graph, weights = self._graph, self._weights
        if node.input[0] not in self._encoded:
            self._encoded[node.input[0]] = self._encode(node.input[0])
        digits, steps = self._encoded[node.input[0]]
        pieces = []
        for rows in spans(matrix.rows, weights.max_bytes // matrix.columns):
            levels = np.empty((matrix.columns, rows.stop - rows.start), np.uint8)
            scales = np.empty(levels.shape[1], np.float32)
            for place, values in matrix.chunks(rows):
                levels.T[place], scales[place] = to_bytes(values)
            operands = [digits, weights.write(levels), self._one, weights.write(scales), *[self._zero_point] * 2]
            products = graph.add("Mul", [graph.add("MatMulIntegerToFloat", operands, CONTRIB), steps])
            pieces.append(graph.add("ReduceSum", [products, self._first_axis], keepdims=0))
        finish_projection(graph, node, pieces)

    def _encode(self, activations: str) -> tuple[str, str]:
        """The two bytes along a new first axis, and what a unit of each is worth."""
        graph = self._graph

        def scalar(value: float) -> str:
            return graph.constant(value, np.float32)

        stacked = graph.add("Unsqueeze", [activations, self._first_axis])
        sizes = graph.add("Abs", [stacked])
        if graph.opset >= 18:
            largest = graph.add("ReduceMax", [sizes, graph.constant([-1])])
        else:
            largest = graph.add("ReduceMax", [sizes], axes=[-1])
        step = graph.add("Div", [graph.add("Add", [largest, scalar(1e-30)]), scalar(_COARSE)])
        exact = graph.add("Div", [stacked, step])
        coarse = graph.add("Round", [exact])
        fine = graph.add("Mul", [graph.add("Sub", [exact, coarse]), scalar(_FINE)])
        digits = graph.add("QuantizeLinear", [graph.add("Concat", [coarse, fine], axis=0), self._one, self._zero_point])
        return digits, graph.add("Concat", [step, graph.add("Div", [step, scalar(_FINE)])], axis=0)
