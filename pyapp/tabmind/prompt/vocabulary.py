"""Text to ids and back, such that only a template's own markup becomes control tokens.

The tokenizer is built without the model's added tokens, so no text can make it produce one. They are found here
instead, and `escape` hides those that content happens to spell.
"""

import re
import secrets
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import groupby
from typing import Any

from tabmind.backend import Tokenizer

_REMEMBERED_TOKENS = 1_000_000
_REMEMBERED_TEXTS = 20_000
# Qwen marks <think> and <tool_call> as not special, though they steer the model.
_MARKUP = re.compile(r"<.+>|\[.+\]")

MakeTokenizer = Callable[[list[dict[str, Any]]], Tokenizer]


def unguessable() -> str:
    """Unicode noncharacters, which no text holds and a template's `trim` or `upper` leaves alone."""
    return "".join(chr(0xFDD0 + byte % 32) for byte in secrets.token_bytes(12))


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


class Vocabulary:
    def __init__(self, added_tokens: Sequence[Mapping[str, Any]], unused_id: int, make: MakeTokenizer) -> None:
        self._added = {token["content"]: token for token in added_tokens}
        self.added_text = {token["id"]: token["content"] for token in added_tokens}
        control = [token for token in added_tokens if token.get("special") or _MARKUP.fullmatch(token["content"])]
        self._control_ids = {token["id"] for token in control if len(token["content"]) > 1}
        # Tokenizers match these two kinds in turn, which decides between tokens that overlap.
        self._raw_pattern, self._normalized_pattern = (
            re.compile(f"({_any_of(t['content'] for t in added_tokens if bool(t.get('normalized')) == normalized)})")
            for normalized in (False, True)
        )
        self._control_start = re.compile(f"(?={_any_of(token['content'] for token in control)}).", re.DOTALL)
        self._break = unguessable()
        self._known: OrderedDict[str, list[int]] = OrderedDict()
        self._known_tokens = 0
        self._text_of = lru_cache(_REMEMBERED_TEXTS)(lambda token: self._decode([token]))

        # SentencePiece treats the start of a text specially. The anchor stands for whatever came before.
        self._anchor = unguessable()
        plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized", "special"), False)
        self._tokenizer = make([{"id": unused_id, "content": self._anchor, **plain}])
        [self._anchor_id] = self._tokenizer.encode(self._anchor)

    def id_of(self, added_token: str) -> int | None:
        return int(self._added[added_token]["id"]) if added_token in self._added else None

    def escape(self, content: str) -> str:
        """`content` in a form that `encode` reads as plain text."""
        return self._control_start.sub(lambda match: match[0] + self._break, content)

    def encode(self, rendered: str, *, continuing: bool = False) -> list[int]:
        """With `continuing`, other tokens come before these."""
        # UTF-8 has no lone surrogates, so the model reads U+FFFD for each.
        rendered = rendered.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        parts = [  # text and added tokens, by turns
            piece
            for index, part in enumerate(self._raw_pattern.split(rendered))
            for piece in ([part] if index % 2 else self._normalized_pattern.split(part))
        ]
        ids: list[int] = []
        for index in range(0, len(parts), 2):
            text = parts[index].replace(self._break, "")
            following = self._added[parts[index + 1]] if index + 1 < len(parts) else None
            if index and self._added[parts[index - 1]].get("rstrip"):
                text = text.lstrip()
            if following and following.get("lstrip"):
                text = text.rstrip()
            if text:
                ids += (
                    self._encode_inner(text) if index or continuing else self._spell_out(self._tokenizer.encode(text))
                )
            if following:
                ids.append(following["id"])
        return ids

    def decode(self, ids: Sequence[int]) -> str:
        return self._text_of(ids[0]) if len(ids) == 1 else self._decode(ids)

    def pieces(self) -> list[str]:
        return self._tokenizer.pieces()

    def _decode(self, ids: Sequence[int]) -> str:
        return "".join(
            "".join(self.added_text[token] for token in run) if added else self._decode_inner(list(run))
            for added, run in groupby(ids, self.added_text.__contains__)
        )

    def _decode_inner(self, ids: list[int]) -> str:
        return self._tokenizer.decode([self._anchor_id, *ids]).removeprefix(self._anchor)

    def _encode_inner(self, text: str) -> list[int]:
        ids = self._known.get(text) or self._spell_out(self._tokenizer.encode(self._anchor + text)[1:])
        self._keep(text, ids)
        return ids

    def _spell_out(self, ids: list[int]) -> list[int]:
        """Some base vocabularies hold a control token too, where plain merges can reach it."""
        if self._control_ids.isdisjoint(ids):
            return ids
        return [
            piece
            for token in ids
            for piece in (self._letters(self.added_text[token]) if token in self._control_ids else [token])
        ]

    def _letters(self, text: str) -> list[int]:
        return [token for letter in text for token in self._encode_inner(letter)]

    def _keep(self, text: str, ids: list[int]) -> None:
        self._known_tokens += len(ids) - len(self._known.pop(text, ()))
        self._known[text] = ids
        while self._known_tokens > _REMEMBERED_TOKENS:
            self._known_tokens -= len(self._known.popitem(last=False)[1])
