"""What a conversation is made of."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Role = Literal["system", "user", "assistant", "tool"]

# {"type": "function", "function": {"name": ..., "description": ..., "parameters": a JSON schema}}
Tool = Mapping[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Message:
    role: Role
    content: str
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str = ""  # of the call that a tool's message answers

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> "Message":
        """The inverse of `dataclasses.asdict`. What else a stored message holds is left out."""
        own = {name: fields[name] for name in cls.__dataclass_fields__ if name in fields}
        return cls(**{**own, "tool_calls": tuple(ToolCall(**call) for call in fields.get("tool_calls", ()))})
