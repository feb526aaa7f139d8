"""Repetition, presence and frequency penalties, at a cost that doesn't grow with the reply."""

from collections.abc import Sequence

import numpy as np

from tabmind.backend import Logits
from tabmind.decoding.settings import Sampling


class Penalties:
    def __init__(self, settings: Sampling, prompt: Sequence[int], vocabulary_size: int) -> None:
        self._settings = settings
        self._tokens = list(prompt[-settings.penalty_window :])
        self._reply_start = len(self._tokens)
        self._in_context = np.bincount(self._tokens, minlength=vocabulary_size)
        self._in_reply = np.zeros(vocabulary_size, np.float32)
        self._seen = np.flatnonzero(self._in_context)

    @staticmethod
    def needed(settings: Sampling) -> bool:
        return settings.repetition_penalty != 1 or bool(settings.presence_penalty or settings.frequency_penalty)

    def record(self, token: int) -> None:
        self._tokens.append(token)
        if not self._in_context[token]:
            self._seen = np.append(self._seen, token)
        self._in_context[token] += 1
        self._in_reply[token] += 1
        leaving = len(self._tokens) - self._settings.penalty_window - 1
        if self._settings.penalty_window and leaving >= 0:
            old = self._tokens[leaving]
            self._in_context[old] -= 1
            self._in_reply[old] -= leaving >= self._reply_start
            if not self._in_context[old]:
                self._seen = self._seen[self._seen != old]

    def apply(self, logits: Logits) -> Logits:
        settings = self._settings
        values, counts = logits[self._seen], self._in_reply[self._seen]
        values = np.where(values > 0, values / settings.repetition_penalty, values * settings.repetition_penalty)
        penalised = logits.copy()
        penalised[self._seen] = values - settings.frequency_penalty * counts - settings.presence_penalty * (counts > 0)
        return penalised
