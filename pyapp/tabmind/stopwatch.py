"""Timing one reply."""

import time

from tabmind.events import Stats


class Stopwatch:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self._started = time.perf_counter()
        self._first = self._last = 0.0
        self.input_tokens = self.cached_tokens = self.output_tokens = 0
        self._passes = self._prefill_passes = 0

    def count_token(self, passes_so_far: int) -> None:
        self._last, self._passes = time.perf_counter(), passes_so_far
        self._prefill_passes = self._prefill_passes or passes_so_far
        self._first = self._first or self._last
        self.output_tokens += 1

    def stats(self) -> Stats:
        return Stats(
            input_tokens=self.input_tokens,
            cached_tokens=self.cached_tokens,
            output_tokens=self.output_tokens,
            capacity=self.capacity,
            first_token_seconds=self._first - self._started if self._first else None,
            tokens_per_second=(self.output_tokens - 1) / (self._last - self._first)
            if self._last > self._first
            else None,
            total_seconds=time.perf_counter() - self._started,
            decode_passes=self._passes - self._prefill_passes,
        )
