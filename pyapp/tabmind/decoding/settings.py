"""How tokens are chosen, and when to stop."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from tabmind.errors import TabmindError

MAX_STOP_STRINGS = 32
MAX_STOP_CHARACTERS = 256

_RANGES: dict[str, tuple[type, float, float]] = {
    "temperature": (float, 0, 10),
    "top_p": (float, 0, 1),
    "top_k": (int, 0, math.inf),
    "min_p": (float, 0, 1),
    "repetition_penalty": (float, 0.1, 10),
    "presence_penalty": (float, -2, 2),
    "frequency_penalty": (float, -2, 2),
    "penalty_window": (int, 0, math.inf),
    "seed": (int, 0, math.inf),
    "max_tokens": (int, 1, math.inf),
}


@dataclass(frozen=True)
class Sampling:
    temperature: float = 1.0  # 0 is greedy
    top_p: float = 1.0
    top_k: int = 0  # 0 is off
    min_p: float = 0.0
    repetition_penalty: float = 1.0  # over the prompt and the reply, as in transformers
    presence_penalty: float = 0.0  # over the reply alone, as in OpenAI's API
    frequency_penalty: float = 0.0
    penalty_window: int = 0  # how many recent tokens the penalties see; 0 is all
    seed: int | None = None
    max_tokens: int | None = None
    stop: tuple[str, ...] = ()

    def updated(self, changes: Mapping[str, Any]) -> "Sampling":
        """A copy with `changes`, which come from a user or a file and are checked here."""
        known = [field.name for field in fields(self)]
        checked: dict[str, Any] = {}
        for name, value in changes.items():
            if name not in known:
                raise TabmindError(f"{name} is not a sampling setting. Use one of: {', '.join(known)}.")
            if value is not None:
                checked[name] = _stop_strings(value) if name == "stop" else _number(name, value)
        return replace(self, **checked)


def _number(name: str, value: Any) -> Any:
    kind, low, high = _RANGES[name]
    if type(value) not in {kind, int} or not low <= value <= high:
        noun = "a whole number" if kind is int else "a number"
        span = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise TabmindError(f"{name} must be {noun} {span}, not {value!r}.")
    return value


def _stop_strings(value: object) -> tuple[str, ...]:
    texts = tuple(value) if isinstance(value, list | tuple) else (value,)
    if len(texts) > MAX_STOP_STRINGS or not all(
        isinstance(t, str) and 0 < len(t) <= MAX_STOP_CHARACTERS for t in texts
    ):
        raise TabmindError(f"stop must be at most {MAX_STOP_STRINGS} strings of 1 to {MAX_STOP_CHARACTERS} characters.")
    return texts
