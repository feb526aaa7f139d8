"""Threads take turns in the mind, whose constraints share caches that were made for one thread.

Only forward passes run side by side, and nearly all the time goes there.
"""

import threading
from collections.abc import Sequence

from tabmind.backend import Backend, Logits

turn = threading.Lock()


class YieldingBackend:
    """Lets other threads have the turn during a forward pass."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.capacity, self.can_rewind = backend.capacity, backend.can_rewind

    async def forward(self, tokens: Sequence[int], position: int) -> Logits:
        turn.release()
        try:
            return await self._backend.forward(tokens, position)
        finally:
            turn.acquire()
