"""Runs an exported graph on native onnxruntime the way the page does: in chunks, on one fixed KV buffer."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor


class Runner:
    def __init__(self, graph: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        self._session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])

    def logits(self, ids: Tensor, chunk: int = 256) -> Iterator[Tensor]:
        """The logits at every position of `ids`, `chunk` positions at a time."""
        binding = self._session.io_binding()
        binding.bind_output("logits")  # First, to be the first output.
        caches = []  # The binding does not keep them alive.
        for past in self._session.get_inputs():
            if past.name.startswith("past_key_values"):
                _, heads, _, head_dim = past.shape
                caches.append(onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros((1, heads, len(ids), head_dim), "f2")))
                binding.bind_ortvalue_input(past.name, caches[-1])
                binding.bind_ortvalue_output(past.name.replace("past_key_values", "present"), caches[-1])
        total = 0
        for piece in ids.split(chunk):
            total += len(piece)
            feeds = {
                "input_ids": np.array([piece.tolist()], np.int32),
                "seqlens_k": np.array([total - 1], np.int32),
                "total_sequence_length": np.array([total], np.int32),
                "logit_positions": np.arange(len(piece), dtype=np.int32),
            }
            for name, array in feeds.items():
                binding.bind_cpu_input(name, array)
            binding.bind_output("logits")
            self._session.run_with_iobinding(binding)
            yield torch.from_numpy(binding.get_outputs()[0].numpy()[0].copy())
