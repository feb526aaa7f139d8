"""`tabmind.backend.Tokenizer` on the `tokenizers` library."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import tokenizers

from tabmind.prompt.vocabulary import Vocabulary


class NativeTokenizer:
    def __init__(self, spec: Mapping[str, Any]) -> None:
        self._tokenizer = tokenizers.Tokenizer.from_str(json.dumps(spec))
        self._vocab: dict[str, int] = spec["model"]["vocab"]

    def encode(self, text: str) -> list[int]:
        # Unlike `encode`, the batch call lets other threads run meanwhile.
        return list(self._tokenizer.encode_batch_fast([text], add_special_tokens=False)[0].ids)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(ids, skip_special_tokens=False))

    def pieces(self) -> list[str]:
        return sorted(self._vocab, key=self._vocab.__getitem__)


def vocabulary_of(spec: dict[str, Any]) -> Vocabulary:
    """`spec` is what tokenizer.json holds."""
    unused = len(spec["model"]["vocab"]) + len(spec["added_tokens"])
    return Vocabulary(spec["added_tokens"], unused, lambda added: NativeTokenizer(spec | {"added_tokens": added}))
