"""Texts as vectors, by all-MiniLM-L6-v2."""

from collections.abc import Awaitable, Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from tabmind.manifest import Manifest, ModelFile

NAME = "all-MiniLM-L6-v2"
MANIFEST = Manifest(
    source="Xenova/all-MiniLM-L6-v2",
    revision="751bff37182d3f1213fa05d7196b954e230abad9",
    precision="cpu",
    graph="onnx/model_quantized.onnx",
    shards=(),
    files=(
        ModelFile("tokenizer.json", 711_661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
        ModelFile(
            "onnx/model_quantized.onnx", 22_972_370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"
        ),
    ),
)
DIMENSIONS = 384
_START, _END = 101, 102  # [CLS] and [SEP]

Vectors = NDArray[np.float32]


class Embedder:
    max_tokens = 512

    def __init__(self, encode: Callable[[str], list[int]], run: Callable[[list[int]], Awaitable[Vectors]]) -> None:
        """`encode` adds no special tokens. `run` gives the model's last hidden state for one text."""
        self._encode, self._run = encode, run

    def count(self, text: str) -> int:
        """The tokens of the whole text, with the two that enclose it."""
        return len(self._tokens(text)) + 2

    async def embed(self, texts: Sequence[str]) -> tuple[Vectors, list[int]]:
        """A unit vector for each text, and how many tokens went into it. A text is cut at `max_tokens`."""
        vectors, counts = np.empty((len(texts), DIMENSIONS), np.float32), []
        # One at a time: the model scales its activations by their range, so a batch would change each of its vectors.
        for row, text in enumerate(texts):
            tokens = [_START, *self._tokens(text)[: self.max_tokens - 2], _END]
            mean = (await self._run(tokens)).reshape(-1, DIMENSIONS).mean(axis=0)
            vectors[row] = mean / np.linalg.norm(mean)
            counts.append(len(tokens))
        return vectors, counts

    def _tokens(self, text: str) -> list[int]:
        return self._encode(text.encode(errors="ignore").decode())  # tokenizers refuses lone surrogates
