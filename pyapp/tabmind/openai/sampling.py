"""A request's sampling settings, by OpenAI's names and llama-server's."""

from dataclasses import fields
from typing import Any

from tabmind.decoding.settings import Sampling
from tabmind.openai.errors import blaming
from tabmind.openai.fields import Fields

MAX_BIASES = 1024

# Of two names for one setting, the later wins.
_SETTINGS = {
    "n_predict": "max_tokens",
    "repeat_penalty": "repetition_penalty",
    **{field.name: field.name for field in fields(Sampling)},
    "max_completion_tokens": "max_tokens",
}
_UNSET_BY_MINUS_ONE = {"seed", "max_tokens"}


def read_sampling(request: Fields) -> dict[str, Any]:
    """The changes to a model's own settings."""
    changes: dict[str, Any] = {}
    for name, setting in _SETTINGS.items():
        value = request.get(name, str, list) if name == "stop" else request.get(name, float)
        if value is None or (value == -1 and setting in _UNSET_BY_MINUS_ONE):
            continue
        changes[setting] = value % 2**64 if name == "seed" else value  # OpenAI's seeds may be negative
        with blaming(name):
            Sampling().updated({setting: changes[setting]})
    return changes


def read_logit_bias(request: Fields) -> dict[int, float]:
    biases = request.inner("logit_bias")
    tokens = list(biases)
    if len(tokens) > MAX_BIASES or not all(token.isdecimal() and len(token) < 10 for token in tokens):
        request.refuse("logit_bias", f"It must map at most {MAX_BIASES:,} token ids to numbers.")
    return {int(token): biases.number(token, float, -100, 100) for token in tokens}
