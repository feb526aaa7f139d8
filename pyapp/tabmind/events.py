"""What happens while a reply is made, in the order in which it happens."""

from dataclasses import dataclass
from typing import Literal

FinishReason = Literal["stop", "length", "cancelled"]


@dataclass(frozen=True)
class ContextTrimmed:
    dropped_turns: int


@dataclass(frozen=True)
class GenerationStart:
    input_tokens: int
    capacity: int


@dataclass(frozen=True)
class PrefillProgress:
    done: int
    total: int


@dataclass(frozen=True)
class ThinkingDelta:
    text: str


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class Stats:
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    capacity: int
    first_token_seconds: float | None
    tokens_per_second: float | None
    total_seconds: float


@dataclass(frozen=True)
class GenerationProgress:
    stats: Stats


@dataclass(frozen=True)
class GenerationEnd:
    reason: FinishReason
    stats: Stats


Event = (
    ContextTrimmed | GenerationStart | PrefillProgress | ThinkingDelta | TextDelta | GenerationProgress | GenerationEnd
)
