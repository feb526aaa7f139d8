"""The least that greedy decoding takes on onnxruntime: what Tabmind's own layers are measured against."""

import time
from collections.abc import Sequence

import numpy as np
from onnxruntime import InferenceSession, OrtValue

from tabmind.loading.shape import Shape


def bare_ms_per_token(session: InferenceSession, shape: Shape, prompt: Sequence[int], tokens: int, width: int) -> float:
    """Each step runs the last `width` tokens."""
    binding = session.io_binding()
    logits = np.empty((1, width, shape.vocab_size), np.float32)
    binding.bind_ortvalue_output("logits", OrtValue.ortvalue_from_numpy(logits))
    dimensions = (1, shape.num_key_value_heads, len(prompt) + tokens, shape.head_dim)
    pasts = [port.name for port in session.get_inputs() if port.name.startswith("past_key_values")]
    buffers = {name: OrtValue.ortvalue_from_numpy(np.zeros(dimensions, np.float32)) for name in pasts}
    for name, buffer in buffers.items():
        binding.bind_ortvalue_input(name, buffer)
        binding.bind_ortvalue_output(name.replace("past_key_values", "present"), buffer)
    ids = list(prompt)

    def step(count: int) -> None:
        lengths = {
            "seqlens_k": [len(ids) - 1],
            "total_sequence_length": [len(ids)],
            "logit_positions": [*range(count - width, count)],
        }
        for name, value in {"input_ids": [ids[-count:]], **lengths}.items():
            binding.bind_cpu_input(name, np.array(value, np.int32))
        session.run_with_iobinding(binding)
        ids.append(int(logits[0, -1].argmax()))

    step(len(prompt))
    started = time.perf_counter()
    for _ in range(tokens - 1):
        step(width)
    return 1000 * (time.perf_counter() - started) / (tokens - 1)
