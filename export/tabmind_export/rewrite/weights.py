"""Reads a graph's tensors from its shards, and writes a variant's tensors to new ones."""

import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from tabmind.errors import TabmindError
from tabmind_export.rewrite.external import location, placement
from tabmind_export.rewrite.graph import Graph, attributes
from tabmind_export.shards import ShardWriter

_NIBBLES = (TensorProto.INT4, TensorProto.UINT4)


def byte_size(tensor: TensorProto) -> int:
    count = math.prod(tensor.dims)
    if tensor.data_type in _NIBBLES:
        return (count + 1) // 2
    return count * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize


def spans(count: int, most: int) -> Iterator[slice]:
    """`range(count)` in as few pieces of at most `most` as can be."""
    for start in range(0, count, most):
        yield slice(start, min(start + most, count))


class Weights:
    def __init__(self, graph: Graph, find: Callable[[str], Path], writer: ShardWriter, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._graph = graph
        self._find = find
        self._writer = writer
        self._written: dict[tuple[object, ...], TensorProto] = {}

    def origin(self, name: str) -> TensorProto | None:
        """The constant that `name` is, or is a reshaped or transposed view of."""
        view = self._graph.made_by(name, "Reshape", "Transpose")
        if view is None:
            return self._graph.constants.get(name)
        known = view.op_type == "Transpose" or self._graph.inline(view.input[1]) is not None
        return self.origin(view.input[0]) if known else None

    def read(self, name: str) -> NDArray[Any]:
        """The value of a name that has an `origin`, mapped from disk. 4-bit elements come two to a byte."""
        if view := self._graph.made_by(name, "Transpose"):
            return self.read(view.input[0]).transpose(attributes(view).get("perm"))
        if view := self._graph.made_by(name, "Reshape"):
            source = self.read(view.input[0])
            return source.reshape([size or source.shape[axis] for axis, size in enumerate(self.read(view.input[1]))])
        tensor = self._graph.constants[name]
        if tensor.data_type in _NIBBLES:
            return self._bytes(tensor).reshape(*tensor.dims[:-1], -1)
        if tensor.data_location != TensorProto.EXTERNAL:
            return numpy_helper.to_array(tensor)
        return self._bytes(tensor).view(helper.tensor_dtype_to_np_dtype(tensor.data_type)).reshape(tensor.dims)

    def _bytes(self, tensor: TensorProto) -> NDArray[np.uint8]:
        if tensor.data_location != TensorProto.EXTERNAL:
            return np.frombuffer(tensor.raw_data, np.uint8)
        shard, offset = self._find(location(tensor)), int(placement(tensor).get("offset", 0))
        if offset + byte_size(tensor) > shard.stat().st_size:
            raise TabmindError(f"{location(tensor)} ends before {tensor.name} does. Download the model again.")
        return np.asarray(np.memmap(shard, np.uint8, "r", offset, byte_size(tensor)))

    def write(self, array: NDArray[Any]) -> str:
        name = self._graph.fresh("weight")
        self._graph.constants[name] = self._add(name, array)
        return name

    def relocate(self, name: str) -> None:
        """Move a stored constant to the new shards, as float32 if it is float16."""
        tensor = self._graph.constants[name]
        half = tensor.data_type == TensorProto.FLOAT16
        # An exporter may give the same bytes two names and shapes.
        source = (location(tensor), placement(tensor).get("offset"), byte_size(tensor), half)
        if source not in self._written:
            self._written[source] = self._add(name, self.read(name).astype(np.float32) if half else self._bytes(tensor))
        del tensor.external_data[:]
        tensor.external_data.extend(self._written[source].external_data)
        tensor.data_type = TensorProto.FLOAT if half else tensor.data_type

    def _add(self, name: str, array: NDArray[Any]) -> TensorProto:
        if array.nbytes > self.max_bytes:
            raise TabmindError(f"{name} is too large for a browser, and Tabmind can't split it. Choose another model.")
        return self._writer.add(name, array)
