"""What a reply may hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tabmind.errors import TabmindError
from tabmind.messages import Tool

DEFAULT_THINKING_BUDGET = 2048


@dataclass(frozen=True)
class ReplyOptions:
    thinking: bool = True
    thinking_budget: int | None = DEFAULT_THINKING_BUDGET  # in tokens; None is no limit
    tools: Sequence[Tool] = ()
    tool_choice: str = "auto"  # or "none", "required", a tool's name
    json_schema: dict[str, Any] | None = None
    regex: str | None = None
    grammar: str | None = None

    def __post_init__(self) -> None:
        budget = self.thinking_budget
        if budget is not None and (type(budget) is not int or budget < 0):
            raise TabmindError(f"thinking_budget must be a whole number of at least 0, not {budget!r}.")

    @property
    def has_form(self) -> bool:
        return (self.json_schema, self.regex, self.grammar) != (None, None, None)
