"""Search by words, with BM25."""

import math
import re
import unicodedata
from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
_STEM = 6
_ACCENTS = re.compile("[\u0300-\u036f\u00ad]|(?<=[^\\W\\d])-\n")  # and hyphens that only break a line
# Thai, kana and Han are written without spaces, so each two characters count as a word.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_WORDS = re.compile(f"[^\\W_{_UNSPACED}]+")
_PAIRS = re.compile(f"(?=([{_UNSPACED}]{{2}}|(?<![{_UNSPACED}])[{_UNSPACED}]))")


def terms(text: str) -> list[str]:
    """A word's start stands for it, which joins most of its forms in most languages. Numbers and codes stay whole."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    words = [word[:_STEM].removesuffix("s") if word.isalpha() else word for word in _WORDS.findall(plain)]
    return words if plain.isascii() else words + _PAIRS.findall(plain)


class Keywords:
    def __init__(self) -> None:
        # Terms are kept as hashes in flat arrays: a table of numbers has millions of different ones.
        self._hashes, self._counts, self._rows = array("q"), array("H"), array("i")
        self.lengths = array("i")

    def add(self, text: str) -> None:
        counts = Counter(terms(text))
        self._hashes.extend(map(hash, counts))
        self._counts.extend(counts.values())
        self._rows.extend([len(self.lengths)] * len(counts))
        self.lengths.append(counts.total())

    def counts(self, term: str) -> NDArray[np.float64]:
        """How often each passage holds it."""
        found = np.flatnonzero(np.asarray(self._hashes) == hash(term))
        counts = np.zeros(len(self.lengths))
        counts[np.asarray(self._rows)[found]] = np.asarray(self._counts)[found]
        return counts


def keyword_scores(files: Sequence[Keywords], queries: Sequence[tuple[str, float]]) -> NDArray[np.float64]:
    """For the passages of all the files in turn, given texts and their weights."""
    weights: dict[str, float] = defaultdict(float)
    for text, weight in queries:
        for term in set(terms(text)):
            weights[term] += weight
    lengths = np.concatenate([file.lengths for file in files])
    damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * lengths / max(lengths.mean(), 1))
    scores = np.zeros(len(lengths))
    for term, weight in weights.items():
        counts = np.concatenate([file.counts(term) for file in files])
        holding = np.count_nonzero(counts)
        scores += weight * math.log(1 + (len(counts) - holding + 0.5) / (holding + 0.5)) * counts / (counts + damping)
    return scores
