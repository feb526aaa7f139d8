"""What happens while a reply is made, in the order in which it happens."""

from dataclasses import dataclass
from typing import Literal

from tabmind.messages import Message

FinishReason = Literal["stop", "length", "cancelled", "tool_calls"]


@dataclass(frozen=True)
class ContextTrimmed:
    dropped_turns: int
    shortened_results: int = 0


@dataclass(frozen=True)
class GenerationStart:
    input_tokens: int
    capacity: int


@dataclass(frozen=True)
class PrefillProgress:
    done: int
    total: int


@dataclass(frozen=True)
class ThinkingStart:
    pass


@dataclass(frozen=True)
class ThinkingDelta:
    text: str


@dataclass(frozen=True)
class ThinkingEnd:
    pass


@dataclass(frozen=True)
class TextDelta:
    text: str


@dataclass(frozen=True)
class ToolCallStart:
    """The model has named a tool. The call is real only if `GenerationEnd` holds it."""

    name: str


@dataclass(frozen=True)
class Likelihood:
    text: str
    utf8: tuple[int, ...]  # a token may hold a part of a character
    logprob: float  # the model's own, before any sampling setting or constraint


@dataclass(frozen=True)
class TokenChosen:
    """Comes before the text that the token adds."""

    token: Likelihood
    top: tuple[Likelihood, ...]
    in_thought: bool


@dataclass(frozen=True)
class Stats:
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    capacity: int
    first_token_seconds: float | None
    tokens_per_second: float | None
    total_seconds: float
    decode_passes: int = 0  # for the tokens after the first: fewer than them where drafts came true


@dataclass(frozen=True)
class GenerationProgress:
    stats: Stats


@dataclass(frozen=True)
class GenerationEnd:
    reason: FinishReason
    stats: Stats
    message: Message  # has no calls if the reply was cut off


Event = (
    ContextTrimmed
    | GenerationStart
    | PrefillProgress
    | ThinkingStart
    | ThinkingDelta
    | ThinkingEnd
    | TextDelta
    | ToolCallStart
    | TokenChosen
    | GenerationProgress
    | GenerationEnd
)
