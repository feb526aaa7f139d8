"""The two ways in which a graph's keys and values are kept between runs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnxruntime import OrtValue

from tabmind.loading.shape import Shape
from tabmind_server.native.session import TYPES, Session

PAST = "past_key_values."
_FIRST_TOKENS = 512

Tensors = Mapping[str, NDArray[Any]]


def _empty(session: Session, shape: Shape) -> dict[str, NDArray[Any]]:
    dimensions = (1, shape.num_key_value_heads, 0, shape.head_dim)
    ports = session.runtime.get_inputs()
    return {port.name: np.zeros(dimensions, TYPES[port.type]) for port in ports if port.name.startswith(PAST)}


def _present(past: str) -> str:
    return past.replace(PAST, "present.")


class SharedCache:
    """For a graph on the contract: one buffer is both past and present. It doubles when it is full."""

    def __init__(self, session: Session, shape: Shape, memory: str) -> None:
        self._session, self._memory = session, memory
        self._binding = session.runtime.io_binding()
        self._binding.bind_output("logits")  # so that it is the first
        self._buffers = {name: OrtValue.ortvalue_from_numpy(array) for name, array in _empty(session, shape).items()}
        self._room = 0

    def run(self, feeds: Tensors, position: int, capacity: int) -> NDArray[Any]:
        total = position + feeds["input_ids"].size
        if total > self._room:
            self._grow(min(max(_FIRST_TOKENS, 1 << (total - 1).bit_length()), capacity), position)
        for name, array in feeds.items():
            self._binding.bind_cpu_input(name, array)
        self._binding.bind_output("logits")  # anew, as earlier logits may still be in use
        self._session.runtime.run_with_iobinding(self._binding)
        # `get_outputs` would wrap every cache tensor too.
        logits: NDArray[Any] = self._binding.get_outputs_as_ortvaluevector()[0].numpy()
        return logits.copy()

    def _grow(self, room: int, kept: int) -> None:
        for name, buffer in self._buffers.items():
            old = buffer.numpy()
            new = np.zeros((*old.shape[:2], room, old.shape[3]), old.dtype)
            new[:, :, :kept] = old[:, :, :kept]
            self._buffers[name] = OrtValue.ortvalue_from_numpy(new, self._memory)
            self._binding.bind_ortvalue_input(name, self._buffers[name])
            self._binding.bind_ortvalue_output(_present(name), self._buffers[name])
        self._room = room


class CopiedCache:
    """For a graph as it was published: each run makes a longer copy."""

    def __init__(self, session: Session, shape: Shape) -> None:
        self._session = session
        self._tensors = _empty(session, shape)

    def run(self, feeds: Tensors, position: int, capacity: int) -> NDArray[Any]:
        pasts = {name: past[:, :, :position] for name, past in self._tensors.items()}
        logits, *presents = self._session.runtime.run(["logits", *map(_present, pasts)], {**feeds, **pasts})
        self._tensors = dict(zip(pasts, presents, strict=True))
        return np.asarray(logits)
