"""`tabmind.backend.Backend` on native onnxruntime."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from tabmind.backend import Logits
from tabmind.errors import TabmindError
from tabmind.loading.shape import Shape
from tabmind.manifest import Manifest

_TYPES = {
    "tensor(int32)": np.int32,
    "tensor(int64)": np.int64,
    "tensor(float16)": np.float16,
    "tensor(float)": np.float32,
}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # onnxruntime's errors share no narrower class
        raise TabmindError(f"onnxruntime can't run this model's graph: {error}") from error


class NativeBackend:
    """Runs a graph on the contract, or one as it was published."""

    can_rewind = True

    def __init__(self, manifest: Manifest, locate: Callable[[str], Path], shape: Shape) -> None:
        self.capacity = shape.max_position_embeddings
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        # The graph and its shards may lie in different folders.
        self._shards = [np.memmap(locate(shard), mode="r") for shard in manifest.shards]
        names = [
            str(PurePosixPath(shard).relative_to(PurePosixPath(manifest.graph).parent)) for shard in manifest.shards
        ]
        if names:
            options.add_external_initializers_from_files_in_memory(names, self._shards, [s.size for s in self._shards])
        graph = locate(manifest.graph).read_bytes()
        with _explained():
            self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        ports = self._session.get_inputs()
        empty = (1, shape.num_key_value_heads, 0, shape.head_dim)
        self._cache: dict[str, NDArray[Any]] = {
            port.name: np.zeros(empty, _TYPES[port.type]) for port in ports if port.name.startswith("past_key_values.")
        }
        self._others = [port for port in ports if port.name not in self._cache]

    async def forward(self, tokens: Sequence[int], position: int) -> Logits:
        total = position + len(tokens)
        values = {
            "input_ids": tokens,
            "seqlens_k": total - 1,
            "total_sequence_length": total,
            "logit_positions": len(tokens) - 1,
            "num_logits_to_keep": 1,
            "attention_mask": np.ones(total),
            "position_ids": range(position, total),
        }
        feeds = {
            port.name: np.array(values[port.name], _TYPES[port.type], ndmin=len(port.shape)) for port in self._others
        }
        feeds |= {name: past[:, :, :position] for name, past in self._cache.items()}
        presents = [name.replace("past_key_values", "present") for name in self._cache]
        with _explained():
            logits, *cache = self._session.run(["logits", *presents], feeds)
        self._cache = dict(zip(self._cache, cache, strict=True))
        return np.asarray(logits[0, -1], np.float32)
