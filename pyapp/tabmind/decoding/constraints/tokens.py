"""The bytes of every token, laid out so that numpy can walk all of them at once."""

import re
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from tabmind.prompt.vocabulary import Vocabulary

Ids = NDArray[np.int32]

_SECONDS = 257  # what may follow a token's first byte: nothing, or any byte
_BYTE_PIECE = re.compile(r"<0x([0-9A-Fa-f]{2})>")
_ROLE_MARK = re.compile(r"<\|.+\|>")


class TokenTable:
    def __init__(self, vocabulary: Vocabulary, stop_ids: Collection[int]) -> None:
        pieces, added = vocabulary.pieces(), vocabulary.added_text
        pieces += [""] * (max(added, default=0) + 1 - len(pieces))
        byte_level = "Ġ" in pieces and vocabulary.decode([pieces.index("Ġ")]) == " "
        for token in added:
            pieces[token] = ""
        data, self.lengths = _from_byte_level(pieces) if byte_level else _from_sentencepiece(pieces)
        self.starts = self.lengths.cumsum(dtype=np.int32) - self.lengths
        # An added token stands for its text, as the parser reads it. Those that frame a turn fit nowhere.
        for token, text in added.items():
            if not _ROLE_MARK.fullmatch(text):
                self.starts[token], self.lengths[token] = len(data), len(text.encode())
                data += text.encode()
        self.lengths[[token for token in stop_ids if token < len(pieces)]] = 0
        self._bytes = bytes(data)
        self.data = np.frombuffer(self._bytes, np.uint8)
        usable = np.flatnonzero(self.lengths).astype(np.int32)
        starts = self.starts[usable]
        seconds = (self.data.take(starts + 1, mode="clip").astype(np.int32) + 1) * (self.lengths[usable] > 1)
        keys = self.data[starts].astype(np.int32) * _SECONDS + seconds
        self._sorted: Ids = usable[keys.argsort()]
        self._edges = np.bincount(keys + 1, minlength=256 * _SECONDS + 1).cumsum()

    def starting(self, first: int, end: int) -> Ids:
        """The tokens whose first byte is from `first` up to, but without, `end`."""
        return self._between(first * _SECONDS, end * _SECONDS)

    def continuing(self, byte: int, first: int, end: int) -> Ids:
        """The same for the second byte of those that start with `byte`. A lone `byte` has -1 for its second."""
        return self._between(byte * _SECONDS + first + 1, byte * _SECONDS + end + 1)

    def _between(self, first: int, end: int) -> Ids:
        return self._sorted[self._edges[first] : self._edges[end]]

    def bytes_of(self, token: int) -> bytes:
        if token >= len(self.starts):
            return b""
        start = self.starts.item(token)
        return self._bytes[start : start + self.lengths.item(token)]


def _from_byte_level(pieces: list[str]) -> tuple[bytearray, Ids]:
    """Byte-level BPE writes a printable byte as itself, and numbers the others from U+0100."""
    unprintable = [*range(0x21), *range(0x7F, 0xA1), 0xAD]
    byte_of = np.array([*range(256), *unprintable], np.uint8)
    codes = np.frombuffer("".join(pieces).encode("utf-32-le"), np.int32)
    return bytearray(byte_of.take(codes, mode="clip").tobytes()), np.fromiter(map(len, pieces), np.int32, len(pieces))


def _from_sentencepiece(pieces: list[str]) -> tuple[bytearray, Ids]:
    spelled = [
        bytes.fromhex(byte[1]) if (byte := _BYTE_PIECE.fullmatch(piece)) else piece.replace("▁", " ").encode()
        for piece in pieces
    ]
    return bytearray().join(spelled), np.fromiter(map(len, spelled), np.int32, len(spelled))
