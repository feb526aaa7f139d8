"""`tabmind.backend.Backend` on native onnxruntime."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from tabmind.backend import Logits
from tabmind.loading.shape import Shape
from tabmind.manifest import Manifest
from tabmind_server.native.devices import Device
from tabmind_server.native.kv_cache import PAST, CopiedCache, SharedCache
from tabmind_server.native.session import TYPES, explained, session_for

_MAX_ROWS = 32
_TILE = 128  # onnxruntime's CPU threads take this many tokens at a time
_PLAIN_CPU = Device()


class NativeBackend:
    """Runs a graph on the contract, or one as it was published."""

    can_rewind = True

    def __init__(
        self, manifest: Manifest, locate: Callable[[str], Path], shape: Shape, device: Device = _PLAIN_CPU
    ) -> None:
        self.capacity = shape.max_position_embeddings
        self.device = device
        self.session = session_for(manifest, locate, device)
        ports = (port for port in self.session.runtime.get_inputs() if not port.name.startswith(PAST))
        self._ports = {port.name: (TYPES[port.type], len(port.shape)) for port in ports}
        self.max_rows = min(_MAX_ROWS, device.most_tokens) if "logit_positions" in self._ports else 1
        self._tokens: list[int] = []
        self._cache: SharedCache | CopiedCache = (
            SharedCache(self.session, shape, device.memory)
            if "seqlens_k" in self._ports
            else CopiedCache(self.session, shape)
        )

    async def forward(self, tokens: Sequence[int], position: int) -> Logits:
        return self.run(tokens, position)[0]

    async def forward_rows(self, tokens: Sequence[int], position: int) -> Sequence[Logits]:
        """The logits after each of at most `max_rows` tokens."""
        return self.run(tokens, position, len(tokens))

    def run(self, tokens: Sequence[int], position: int, rows: int = 1) -> list[Logits]:
        """The logits after each of the last `rows` tokens."""
        self._tokens[position:] = tokens
        total = len(self._tokens)
        if self.device.integer_products and len(tokens) % _TILE == 1:
            # A token that is alone takes kernels that add in another order, and rounding to 8 bits makes much of
            # that. In company it gets the same bits however the text is cut, so the one before it runs again.
            if position:
                position -= 1
            elif total > 1:
                self._run(0, 2, 1)
                position = 1
        for end in reversed(range(total, position, -self.device.most_tokens)):
            logits = self._run(position, end, rows if end == total else 1)
            position = end
        return logits

    def _run(self, start: int, end: int, rows: int) -> list[Logits]:
        # The head too adds in another order for a lone row.
        asked = max(rows, min(2, end - start)) if self.device.integer_products else rows
        values = {
            "input_ids": self._tokens[start:end],
            "seqlens_k": end - 1,
            "total_sequence_length": end,
            "logit_positions": range(end - start - asked, end - start),
            "num_logits_to_keep": 1,
            "attention_mask": np.broadcast_to(1, end),
            "position_ids": range(start, end),
        }
        feeds = {name: np.array(values[name], kind, ndmin=rank) for name, (kind, rank) in self._ports.items()}
        with self.session.turn, explained():
            logits = self._cache.run(feeds, start, self.capacity)
        return list(np.asarray(logits[0, -rows:], np.float32))
