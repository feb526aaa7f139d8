"""Stores matrices that would be too large in float32, or for one GPU buffer, as pieces with 8-bit blocks."""

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto

from tabmind_export.rewrite.graph import CONTRIB, Graph, input_at
from tabmind_export.rewrite.matrices import BIAS, Matrix, Rows, to_bytes
from tabmind_export.rewrite.weights import Weights, spans

BLOCK = 32


def replace_lookup(graph: Graph, weights: Weights, node: NodeProto, matrix: Matrix) -> None:
    """Pieces are ranges of columns, so that every token is in each."""
    pieces = []
    for columns in spans(matrix.columns, max(1, weights.max_bytes // matrix.rows // BLOCK) * BLOCK):
        levels, scales = _quantise(matrix, slice(0, matrix.rows), columns)
        inputs = [weights.write(levels.reshape(matrix.rows, -1)), node.input[1], weights.write(scales)]
        settings = {"bits": 8, "block_size": BLOCK, "gather_axis": 0, "quantize_axis": 1}
        pieces.append(graph.add("GatherBlockQuantized", inputs, CONTRIB, **settings))
    graph.join(pieces, node.output[0])


def replace_projection(graph: Graph, weights: Weights, node: NodeProto, matrix: Matrix) -> None:
    pieces = []
    for rows in spans(matrix.rows, weights.max_bytes // matrix.columns):
        levels, scales = _quantise(matrix, rows, slice(0, matrix.columns))
        inputs = [node.input[0], weights.write(levels), weights.write(scales)]
        pieces.append(
            graph.add("MatMulNBits", inputs, CONTRIB, K=matrix.columns, N=len(levels), bits=8, block_size=BLOCK)
        )
    finish_projection(graph, node, pieces)


def finish_projection(graph: Graph, node: NodeProto, pieces: list[str]) -> None:
    """Put the pieces of a product, and its bias, in the place of `node`."""
    bias = input_at(node, BIAS)
    product = graph.fresh("product") if bias else node.output[0]
    graph.join(pieces, product)
    if bias:
        graph.put("Add", [product, bias], [node.output[0]])


def _quantise(matrix: Matrix, rows: slice, columns: slice) -> tuple[NDArray[np.uint8], Rows]:
    shape = (rows.stop - rows.start, (columns.stop - columns.start) // BLOCK)
    levels, scales = np.empty((*shape, BLOCK), np.uint8), np.empty(shape, np.float32)
    for place, values in matrix.chunks(rows):
        levels[place], scales[place] = to_bytes(values[:, columns].reshape(len(values), -1, BLOCK))
    return levels, scales
