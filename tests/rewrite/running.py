"""Runs graphs on native onnxruntime, as published and on the graph contract."""

import numpy as np
import onnxruntime

TOKENS = np.random.default_rng(0).integers(3, 512, 40).tolist()
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def _open(graph):
    return onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"])


def _empty_caches(session, capacity):
    return {
        past.name: np.zeros((1, past.shape[1], capacity, past.shape[3]), _TYPES[past.type])
        for past in session.get_inputs()
        if past.name.startswith("past_key_values")
    }


def _present(past):
    return past.replace("past_key_values", "present")


def growing_cache_logits(graph, tokens=TOKENS):
    """The logits after each token, fed one at a time with whichever inputs the graph has."""
    session = _open(graph)
    caches, rows = _empty_caches(session, 0), []
    for position, token in enumerate(tokens):
        offered = {
            "input_ids": [[token]],
            "attention_mask": [[1] * (position + 1)],
            "position_ids": [[position]],
            "num_logits_to_keep": 1,
            "seqlens_k": [position],
            "total_sequence_length": [position + 1],
            "logit_positions": [0],
        }
        feeds = {
            value.name: np.array(offered[value.name], np.int32 if value.type == "tensor(int32)" else np.int64)
            for value in session.get_inputs()
            if value.name not in caches
        }
        logits, *presents = session.run(["logits", *map(_present, caches)], feeds | caches)
        caches = dict(zip(caches, presents, strict=True))
        rows.append(logits[0, -1])
    return np.array(rows, np.float32)


class SharedCache:
    """A graph on the contract, with one buffer as both past and present."""

    def __init__(self, graph, capacity=64):
        self._session = _open(graph)
        caches = _empty_caches(self._session, capacity)
        self._caches = {name: onnxruntime.OrtValue.ortvalue_from_numpy(array) for name, array in caches.items()}

    def run(self, tokens, past=0, positions=None):
        binding = self._session.io_binding()
        feeds = {
            "input_ids": [tokens],
            "seqlens_k": [past + len(tokens) - 1],
            "total_sequence_length": [past + len(tokens)],
            "logit_positions": range(len(tokens)) if positions is None else positions,
        }
        for name, value in feeds.items():
            binding.bind_cpu_input(name, np.array(value, np.int32))
        binding.bind_output("logits")
        for name, cache in self._caches.items():
            binding.bind_ortvalue_input(name, cache)
            binding.bind_ortvalue_output(_present(name), cache)
        self._session.run_with_iobinding(binding)
        return binding.get_outputs()[0].numpy()[0].copy()


def mean_kl(reference, logits):
    def log_softmax(rows):
        return rows - np.logaddexp.reduce(rows.astype(np.float64), axis=-1, keepdims=True)

    expected, found = log_softmax(reference), log_softmax(logits)
    return float((np.exp(expected) * (expected - found)).sum(axis=-1).mean())
