"""AES (FIPS 197) for pypdf, as none of the libraries that it can use has a WebAssembly wheel on PyPI.

Many PDFs that open without a password are encrypted all the same. This only opens those, and guards no secret.
"""

import struct
from functools import lru_cache, reduce
from importlib import import_module
from operator import xor

import numpy as np


def _field_tables() -> tuple[list[int], dict[int, list[int]]]:
    """The S-box, and each byte times the factors that mix a column."""
    powers = [1]  # of 3, which generates the field
    for _ in range(254):
        powers.append(powers[-1] ^ powers[-1] << 1 ^ (0x11B if powers[-1] & 0x80 else 0))
    logs = {value: exponent for exponent, value in enumerate(powers)}
    inverses = [0, *(powers[-logs[byte]] for byte in range(1, 256))]
    box = [reduce(xor, (byte * 0x101 >> turn for turn in range(4, 9)), 0x63) & 0xFF for byte in inverses]
    factors = (2, 3, 9, 11, 13, 14)
    return box, {by: [0, *(powers[(logs[byte] + logs[by]) % 255] for byte in range(1, 256))] for by in factors}


_BOX, _TIMES = _field_tables()
_SUBSTITUTE = bytes(_BOX)
_UNBOX = np.argsort(_BOX).astype(np.uint8)
_SHIFT = [(5 * place) % 16 for place in range(16)]
_UNSHIFT = np.argsort(_SHIFT)
_UNMIX = [
    (np.array(_TIMES[factor], np.uint8), [place & 12 | (place + turn) & 3 for place in range(16)])
    for turn, factor in enumerate((14, 11, 13, 9))
]
_DECRYPTED_AT_ONCE = 2**16


@lru_cache(1)
def _round_tables() -> list[list[int]]:
    """By place in the block and value: what a byte adds to the next round's block."""
    columns = [bytes([_TIMES[2][byte], byte, byte, _TIMES[3][byte]]) for byte in _BOX]
    return [
        [int.from_bytes(column[-(to % 4) :] + column[: -(to % 4)]) << 96 - 32 * (to // 4) for column in columns]
        for to in _UNSHIFT.tolist()
    ]


def _round_keys(key: bytes) -> list[bytes]:
    size = len(key) // 4
    words, constant = list(struct.unpack(f">{size}I", key)), 1
    for index in range(size, 4 * (size + 7)):
        word = words[-1].to_bytes(4)
        if index % size == 0:
            word = word[1:] + word[:1]
        mixed = int.from_bytes(word.translate(_SUBSTITUTE) if index % size in {0, 4} else word)
        if index % size == 0:
            mixed, constant = mixed ^ constant << 24, _TIMES[2][constant]
        words.append(words[-size] ^ mixed)
    return [struct.pack(">4I", *words[at : at + 4]) for at in range(0, len(words), 4)]


def cbc_encrypt(key: bytes, iv: bytes, data: bytes) -> bytes:
    """Each block needs the one before, so this is plain Python. It is used only to work out a file's key."""
    first, *middle, last = map(int.from_bytes, _round_keys(key))
    tables, blocks = _round_tables(), [iv]
    for at in range(0, len(data), 16):
        state = int.from_bytes(data[at : at + 16]) ^ int.from_bytes(blocks[-1]) ^ first
        for round_key in middle:
            state = reduce(xor, map(list.__getitem__, tables, state.to_bytes(16)), round_key)
        boxed = state.to_bytes(16).translate(_SUBSTITUTE)
        blocks.append((int.from_bytes(bytes(map(boxed.__getitem__, _SHIFT))) ^ last).to_bytes(16))
    return b"".join(blocks[1:])


def ecb_decrypt(key: bytes, data: bytes) -> bytes:
    first, *middle, last = (np.frombuffer(round_key, np.uint8) for round_key in _round_keys(key))
    pieces = []
    for at in range(0, len(data), _DECRYPTED_AT_ONCE):
        state = np.frombuffer(data[at : at + _DECRYPTED_AT_ONCE], np.uint8).reshape(-1, 16) ^ last
        for round_key in reversed(middle):
            state = _UNBOX[state[:, _UNSHIFT]] ^ round_key
            state = reduce(xor, (times[state[:, places]] for times, places in _UNMIX))
        pieces.append((_UNBOX[state[:, _UNSHIFT]] ^ first).tobytes())
    return b"".join(pieces)


def cbc_decrypt(key: bytes, iv: bytes, data: bytes) -> bytes:
    before = np.frombuffer(iv + data, np.uint8)[: len(data)]
    return (np.frombuffer(ecb_decrypt(key, data), np.uint8) ^ before).tobytes()


class _Padded:
    def __init__(self, key: bytes) -> None:
        self._key = key

    def decrypt(self, data: bytes, *, strict: bool = True) -> bytes:
        plain = cbc_decrypt(self._key, data[:16], data[16 : len(data) // 16 * 16])
        return plain[: -plain[-1]] if plain and 0 < plain[-1] <= 16 else plain


def lend_to_pypdf() -> None:
    """The names belong to the pinned version, and a test in the page watches them."""
    vars(import_module("pypdf._encryption")).update(
        CryptAES=_Padded, aes_cbc_decrypt=cbc_decrypt, aes_cbc_encrypt=cbc_encrypt, aes_ecb_decrypt=ecb_decrypt
    )
