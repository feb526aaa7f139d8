"""What the loop adds to the events of a model step."""

from dataclasses import dataclass
from typing import Literal

from tabmind import events
from tabmind.messages import Message, ToolCall
from tabmind.tools.tool import Image
from tabmind.workspace.changes import Change

RunReason = Literal["stop", "length", "cancelled", "step_limit"]


@dataclass(frozen=True)
class ToolCallExecuting:
    call: ToolCall


@dataclass(frozen=True)
class ToolResult:
    message: Message
    seconds: float
    change: Change | None = None
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class ToolCallCompleted(ToolResult):
    pass


@dataclass(frozen=True)
class ToolCallFailed(ToolResult):
    pass


@dataclass(frozen=True)
class RunStats:
    """Token counts are sums over the steps. `context_tokens` is what the last step left in the context."""

    steps: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    context_tokens: int
    tokens_per_second: float | None
    first_token_seconds: float | None
    tool_seconds: float
    total_seconds: float
    memory_bytes: int | None


@dataclass(frozen=True)
class RunEnd:
    reason: RunReason
    stats: RunStats


Event = events.Event | ToolCallExecuting | ToolResult | RunEnd
