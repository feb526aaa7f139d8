"""Drawing a token: temperature, then top-k, top-p and min-p, as transformers orders them.

The distribution is exact, and the vocabulary is never sorted. Equal logits rank by id, lowest first.
"""

import math
import random
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from tabmind.backend import Logits
from tabmind.decoding.penalties import Penalties
from tabmind.decoding.settings import Sampling
from tabmind.errors import InvalidNumbers

_GREEDY_BELOW = 1e-4

Draw = Callable[[Logits], int]


class Sampler:
    """Chooses the tokens of one reply."""

    def __init__(self, settings: Sampling, prompt: Sequence[int]) -> None:
        self._settings = settings
        self._prompt = prompt
        self._random = random.Random(settings.seed)
        self._penalties: Penalties | None = None

    def __call__(self, logits: Logits, choose: Callable[[Logits, Draw], int] | None = None) -> int:
        """`choose` may draw more than once, and from fewer logits."""
        if Penalties.needed(self._settings):
            self._penalties = self._penalties or Penalties(self._settings, self._prompt, len(logits))
            logits = self._penalties.apply(logits)
        token = choose(logits, self._draw) if choose else self._draw(logits)
        if self._penalties:
            self._penalties.record(token)
        return token

    def _draw(self, logits: Logits) -> int:
        return draw(logits, self._settings, self._random)


def draw(logits: Logits, settings: Sampling, generator: random.Random) -> int:
    best = int(logits.argmax())
    peak, temperature, top_p = float(logits[best]), settings.temperature, settings.top_p
    if not math.isfinite(peak):
        raise InvalidNumbers
    if temperature < _GREEDY_BELOW or top_p == 0 or settings.top_k == 1:
        return best

    def weigh(values: Logits) -> Logits:
        return np.exp((values - peak) / temperature)

    # Tokens lighter than (1 - top_p) / V weigh less than 1 - top_p together, so none of them is in the nucleus.
    lightest = max((1 - top_p) / len(logits), settings.min_p)
    has_top_k = 0 < settings.top_k < len(logits)
    # Those lighter than 1 / V are not weighed one by one. They get a lot of 1, of which each takes its share or none.
    floor = lightest if has_top_k else max(lightest, 1 / len(logits))
    cutoff, tail = peak + temperature * math.log(floor or 1e-30), float(floor > lightest)
    ids = np.flatnonzero(logits >= cutoff)
    if has_top_k:
        ids = _highest(logits, ids, settings.top_k)
    values = logits[ids]
    weights = weigh(values)
    running = weights.cumsum(dtype=np.float64)
    total, total_is_exact = float(running[-1]), False

    while True:
        point = generator.random() * (running[-1] + tail)
        if tail and point >= running[-1]:
            token = generator.randrange(len(logits))
            needed = max(generator.random() * floor, lightest)
            drawn = logits[token] < cutoff and weigh(logits[token : token + 1])[0] > needed
            if drawn and (top_p == 1 or _mass_above(logits, every := weigh(logits), token) < top_p * every.sum()):
                return token
            continue
        pick = min(int(running.searchsorted(point, "right")), len(ids) - 1)
        if top_p == 1:
            return int(ids[pick])
        mass_above = _mass_above(values, weights, pick)
        if mass_above >= top_p * total and not total_is_exact:
            # The tokens left out can only widen the nucleus, so they are weighed only for a draw near its edge.
            rivals = np.partition(logits, -settings.top_k)[-settings.top_k :] if has_top_k else logits
            total, total_is_exact = float(weigh(rivals).sum(dtype=np.float64)), True
        if mass_above < top_p * total:
            return int(ids[pick])
        above, tail = _above(values, pick), 0
        ids, values, weights = ids[above], values[above], weights[above]
        running = weights.cumsum(dtype=np.float64)


def _above(values: Logits, place: int) -> NDArray[np.bool_]:
    above: NDArray[np.bool_] = values > values[place]
    above[:place] |= values[:place] == values[place]
    return above


def _mass_above(values: Logits, weights: Logits, place: int) -> float:
    return float(weights[_above(values, place)].sum(dtype=np.float64))


def _highest(logits: Logits, ids: NDArray[np.intp], count: int) -> NDArray[np.intp]:
    if len(ids) <= count:
        return ids
    values = logits[ids]
    edge = np.partition(values, -count)[-count]
    kept = values > edge
    kept[np.flatnonzero(values == edge)[: count - int(kept.sum())]] = True
    return ids.compress(kept)
