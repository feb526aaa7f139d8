"""The weight matrix of a projection or an embedding as float32 rows, however the graph stores it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto

from tabmind.errors import TabmindError
from tabmind_export.rewrite.graph import Graph, attributes, input_at
from tabmind_export.rewrite.weights import Weights, spans

PROJECTIONS = ("MatMulNBits", "MatMul")
LOOKUPS = ("GatherBlockQuantized", "Gather")
_ZERO_POINTS, _GROUPS, BIAS = 3, 4, 5  # inputs of MatMulNBits
_FLOATS = (TensorProto.FLOAT16, TensorProto.FLOAT)
_CHUNK = 2**18  # weights decoded at once: few enough to stay in the processor's cache

Rows = NDArray[np.float32]


@dataclass(frozen=True)
class Matrix:
    """One row per output of a projection, or per token of an embedding."""

    rows: int
    columns: int
    decode: Callable[[slice], Rows]

    def chunks(self, span: slice) -> Iterator[tuple[slice, Rows]]:
        """The rows in `span` a few at a time, each with its place inside the span."""
        for place in spans(span.stop - span.start, max(1, _CHUNK // self.columns)):
            yield place, self.decode(slice(span.start + place.start, span.start + place.stop))


def stored_matrix(graph: Graph, weights: Weights, node: NodeProto) -> TensorProto | None:
    """The constant behind a projection or a token embedding. None for any other node."""
    if node.op_type in PROJECTIONS:
        tensor = weights.origin(node.input[1])
    elif node.op_type in LOOKUPS and _is_token_ids(graph, node.input[1]):
        tensor = weights.origin(node.input[0])
        if attributes(node).get("axis", attributes(node).get("gather_axis", 0)) != 0:
            return None
    else:
        return None
    if tensor is None or (node.op_type in ("MatMul", "Gather") and not _is_float_matrix(tensor)):
        return None
    return tensor


def _is_token_ids(graph: Graph, name: str) -> bool:
    cast = graph.made_by(name, "Cast")
    return (cast.input[0] if cast else name) == "input_ids"


def _is_float_matrix(tensor: TensorProto) -> bool:
    return tensor.data_type in _FLOATS and len(tensor.dims) == 2


def matrix_of(weights: Weights, node: NodeProto) -> Matrix:
    """For a node that has a `stored_matrix`."""
    settings = attributes(node)
    if node.op_type == "MatMulNBits":
        if input_at(node, _GROUPS):
            raise TabmindError("Tabmind can't convert a model whose weights are reordered (g_idx). Choose another.")
        packed = weights.read(node.input[1]).reshape(settings["N"], -1)
        return _blockwise(weights, node, packed, settings["K"], TensorProto.UINT8)
    if node.op_type == "GatherBlockQuantized":
        packed, origin = weights.read(node.input[0]), weights.origin(node.input[0])
        if origin is None or packed.ndim != 2 or settings.get("quantize_axis", 1) not in (1, -1):
            raise TabmindError("Tabmind can't split an embedding that is quantised this way. Choose another model.")
        return _blockwise(weights, node, packed, packed.shape[1] * 8 // settings.get("bits", 4), origin.data_type)
    dense = weights.read(node.input[0]) if node.op_type == "Gather" else weights.read(node.input[1]).T
    return Matrix(len(dense), dense.shape[1], lambda rows: dense[rows].astype(np.float32))


def _blockwise(weights: Weights, node: NodeProto, packed: NDArray[np.uint8], columns: int, storage: int) -> Matrix:
    bits, block = attributes(node).get("bits", 4), attributes(node).get("block_size", 128)
    scales = weights.read(node.input[2]).reshape(len(packed), -1)
    zeros = weights.read(node.input[_ZERO_POINTS]).reshape(len(packed), -1) if input_at(node, _ZERO_POINTS) else None
    signed = storage == TensorProto.INT4

    def decode(rows: slice) -> Rows:
        zero: Any = 2 ** (bits - 1) if storage == TensorProto.UINT8 else 0
        if zeros is not None:
            zero = _unpack(zeros[rows], bits, signed) if zeros.dtype == np.uint8 else zeros[rows]
            zero = zero[:, : scales.shape[1], None]
        levels = _unpack(packed[rows], bits, signed).reshape(-1, scales.shape[1], block)
        levels -= zero
        levels *= scales[rows, :, None].astype(np.float32)
        return levels.reshape(len(levels), -1)[:, :columns]

    return Matrix(len(packed), columns, decode)


def _unpack(packed: NDArray[np.uint8], bits: int, signed: bool) -> Rows:
    """The numbers in each row, lowest bits first."""
    table = np.arange(256)[:, None] >> np.arange(0, 8, bits) & 2**bits - 1
    if signed:
        table -= (table >= 2 ** (bits - 1)) * 2**bits
    numbers: Rows = table.astype(np.float32).take(packed, axis=0)
    return numbers.reshape(len(packed), -1)


def to_bytes(values: Rows) -> tuple[NDArray[np.uint8], Rows]:
    """Levels around 128, and the scale that each run along the last axis shares."""
    scales = np.abs(values).max(axis=-1, keepdims=True) / 127
    levels = values / np.maximum(scales, np.finfo(np.float32).tiny)
    levels += 128.5
    return levels.astype(np.uint8), scales[..., 0]
