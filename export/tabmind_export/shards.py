"""Stores a graph's tensors in files that a browser can download and bind."""

from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

# WebGPU guarantees no larger storage binding, and phones give no more.
MAX_BYTES = 128 * 2**20
_ALIGNMENT = 256


class ShardWriter:
    """Appends tensors to `<graph>_data`, `<graph>_data_1` and so on, holding none in memory."""

    def __init__(self, folder: Path, graph: str, max_bytes: int = MAX_BYTES) -> None:
        self._folder = folder
        self._graph = graph
        self._max_bytes = max_bytes
        self._used = 0
        self.paths: list[str] = []

    def add(self, name: str, array: NDArray[Any]) -> onnx.TensorProto:
        """Write `array` and return the initializer that points at it."""
        if array.nbytes > self._max_bytes:
            raise ValueError(f"{name} has {array.nbytes} bytes and must be split to fit a shard")
        offset = self._used + -self._used % _ALIGNMENT
        if not self.paths or offset + array.nbytes > self._max_bytes:
            self.paths.append(f"{self._graph}_data" + (f"_{len(self.paths)}" if self.paths else ""))
            self._used = offset = 0
        shard = self._folder / self.paths[-1]
        shard.parent.mkdir(parents=True, exist_ok=True)
        with shard.open("ab") as file:
            file.write(bytes(offset - self._used))
            np.ascontiguousarray(array).tofile(file)
        self._used = offset + array.nbytes

        tensor = onnx.TensorProto(
            name=name,
            dims=array.shape,
            data_type=onnx.helper.np_dtype_to_tensor_dtype(array.dtype),
            data_location=onnx.TensorProto.EXTERNAL,
        )
        location = PurePosixPath(self.paths[-1]).name
        for key, value in (("location", location), ("offset", offset), ("length", array.nbytes)):
            tensor.external_data.add(key=key, value=str(value))
        return tensor
