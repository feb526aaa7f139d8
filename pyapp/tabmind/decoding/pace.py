"""How many tokens to prefill in one run, from how long runs take on this device."""

from dataclasses import dataclass

# Stop and the desktop wait for the chunk in flight.
_CHUNK_SECONDS = 0.4
_SMALLEST_CHUNK = 64
# From this many tokens on, WebGPU attention reads the cache once for all of them. On a slow GPU a shorter run is
# quicker if cached tokens fill it up. That is tried only once short runs keep the user waiting, and kept if it wins.
WIDE = 32


@dataclass
class Pace:
    chunk_size: int = _SMALLEST_CHUNK
    short_seconds_per_token: float = 0
    widened_seconds: float = 0

    def widening_pays(self, tokens: int) -> bool:
        return tokens * self.short_seconds_per_token > max(self.widened_seconds, _CHUNK_SECONDS)

    def note_widened(self, seconds: float) -> None:
        self.widened_seconds = seconds
        if seconds < _CHUNK_SECONDS:  # a quick device, whose slow short run was compiling shaders
            self.short_seconds_per_token = 0

    def note_short(self, tokens: int, seconds: float) -> None:
        self.short_seconds_per_token = seconds / tokens

    def note_chunk(self, tokens: int, seconds: float) -> None:
        if seconds < _CHUNK_SECONDS / 2:
            self.chunk_size = tokens * 2
        elif seconds > _CHUNK_SECONDS * 2:
            self.chunk_size = max(tokens // 2, _SMALLEST_CHUNK)
