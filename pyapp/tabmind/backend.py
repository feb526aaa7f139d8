"""All that the mind knows of a model."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

Logits = NDArray[np.float32]


class Backend(Protocol):
    @property
    def capacity(self) -> int:
        """How many tokens the KV cache holds."""

    @property
    def can_rewind(self) -> bool:
        """Whether `position` may be any earlier one. If not, it is 0 or the end of the last call."""

    @property
    def max_rows(self) -> int:
        """How many tokens `forward_rows` takes. With 1 it is never called."""

    async def forward(self, tokens: Sequence[int], position: int) -> Logits:
        """Run `tokens` after the first `position` cached ones, and give the logits that follow the last."""

    async def forward_rows(self, tokens: Sequence[int], position: int) -> Sequence[Logits]:
        """The same, with the logits that follow each token."""


class Tokenizer(Protocol):
    """A model's tokenizer.json with its added tokens replaced by `Vocabulary`'s anchor."""

    def encode(self, text: str) -> list[int]: ...

    def decode(self, ids: Sequence[int]) -> str: ...

    def pieces(self) -> list[str]:
        """The keys of the file's `model.vocab`, by id. Only constraints ask for them."""
