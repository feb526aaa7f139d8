"""Threads take turns in the mind, whose constraints share caches that were made for one thread.

Only forward passes run side by side, and nearly all the time goes there.
"""

import threading
from collections.abc import Awaitable, Sequence
from typing import TypeVar

from tabmind.backend import Backend, Logits

_Result = TypeVar("_Result")

turn = threading.Lock()


class YieldingBackend:
    """Lets other threads have the turn during a forward pass."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.capacity, self.can_rewind, self.max_rows = backend.capacity, backend.can_rewind, backend.max_rows

    async def forward(self, tokens: Sequence[int], position: int) -> Logits:
        return await _out_of_turn(self._backend.forward(tokens, position))

    async def forward_rows(self, tokens: Sequence[int], position: int) -> Sequence[Logits]:
        return await _out_of_turn(self._backend.forward_rows(tokens, position))


async def _out_of_turn(work: Awaitable[_Result]) -> _Result:
    turn.release()
    try:
        return await work
    finally:
        turn.acquire()
