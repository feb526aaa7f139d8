"""What a reply may hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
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
    parallel_calls: bool = True
    json_schema: dict[str, Any] | None = None
    regex: str | None = None
    grammar: str | None = None
    logit_bias: Mapping[int, float] = field(default_factory=dict)
    top_logprobs: int | None = None  # with a number, each token is told as a `TokenChosen` with that many rivals
    context: int | None = None  # use no more of the model's context than this
    trims: bool = True  # else a prompt that doesn't fit raises `PromptTooLong`
    remembers: bool = True  # later prompts get the reply's own tokens; else a prompt depends on its messages alone
    continues: bool = False  # the last message is a reply that was cut off, and this one is all of it

    def __post_init__(self) -> None:
        budget = self.thinking_budget
        if budget is not None and (type(budget) is not int or budget < 0):
            raise TabmindError(f"thinking_budget must be a whole number of at least 0, not {budget!r}.")

    @property
    def has_form(self) -> bool:
        return (self.json_schema, self.regex, self.grammar) != (None, None, None)
