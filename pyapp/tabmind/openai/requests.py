"""Requests for a chat completion and for a text completion."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tabmind.decoding.options import DEFAULT_THINKING_BUDGET, ReplyOptions
from tabmind.messages import Message
from tabmind.openai.constraints import read_form, read_tools
from tabmind.openai.fields import Fields
from tabmind.openai.messages import read_messages
from tabmind.openai.sampling import read_logit_bias, read_sampling

MAX_TOP_LOGPROBS = 20

_HARMLESS = {
    *("model", "user", "metadata", "store", "service_tier", "safety_identifier", "prediction"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
    *("cache_prompt", "id_slot", "timings_per_token", "return_progress"),
}
_NEUTRAL = {
    **{"n": 1, "best_of": 1, "echo": False, "suffix": "", "modalities": ["text"], "verbosity": "medium"},
    **{"mirostat": 0, "typical_p": 1, "dry_multiplier": 0, "xtc_probability": 0, "ignore_eos": False, "n_probs": 0},
}
_BUDGETS = {"none": 0, "minimal": 128, "low": 512, "medium": DEFAULT_THINKING_BUDGET, "high": None}


@dataclass(frozen=True)
class Request:
    sampling: dict[str, Any]  # changes to the model's own settings
    options: ReplyOptions
    stream: bool
    streams_usage: bool


@dataclass(frozen=True)
class ChatRequest(Request):
    messages: list[Message]

    def conversation(self, opening: Callable[[str | None], list[Message]]) -> list[Message]:
        """The messages after the model's own opening, which is told the request's system prompt."""
        first, *rest = self.messages
        return [*opening(first.content), *rest] if first.role == "system" else [*opening(None), *self.messages]


@dataclass(frozen=True)
class TextRequest(Request):
    prompt: str | list[int]


def read_chat_request(body: object, grammars: Mapping[str, str] = {}) -> ChatRequest:
    request = Fields(body)
    messages = read_messages(request)
    rivals = request.number("top_logprobs", int, 0, MAX_TOP_LOGPROBS)
    wants_logprobs = request.get("logprobs", bool)
    if rivals and not wants_logprobs:
        request.refuse("top_logprobs", "It needs logprobs to be true.")
    own = {"top_logprobs": (rivals or 0) if wants_logprobs else None, **read_tools(request), **_thinking(request)}
    return ChatRequest(*_shared(request, grammars, own), messages)


def read_text_request(body: object, grammars: Mapping[str, str] = {}) -> TextRequest:
    request = Fields(body)
    prompt = request.require("prompt", str, list)
    if isinstance(prompt, list) and len(prompt) == 1 and isinstance(prompt[0], str | list):
        [prompt] = prompt
    if isinstance(prompt, list) and not all(type(token) is int for token in prompt):
        request.refuse("prompt", "Give one prompt a request: a string, or an array of token ids.")
    own = {"top_logprobs": request.number("logprobs", int, 0, MAX_TOP_LOGPROBS)}
    return TextRequest(*_shared(request, grammars, own), prompt)


def _shared(
    request: Fields, grammars: Mapping[str, str], own: Mapping[str, Any]
) -> tuple[dict[str, Any], ReplyOptions, bool, bool]:
    sampling, form = read_sampling(request), read_form(request, grammars)
    if form and sampling.get("stop"):
        request.refuse("stop", "It can't be used with a schema or a grammar, which says where the answer ends.")
    options = ReplyOptions(trims=False, remembers=False, logit_bias=read_logit_bias(request), **form, **own)
    stream = request.get("stream", bool, default=False)
    streams_usage = request.inner("stream_options").get("include_usage", bool, default=False)
    request.finish(_HARMLESS, _NEUTRAL)
    return sampling, options, stream, streams_usage


def _thinking(request: Fields) -> dict[str, Any]:
    budget = _BUDGETS[request.choice("reasoning_effort", _BUDGETS, "medium")]
    variables = request.inner("chat_template_kwargs")
    thinking = variables.get("enable_thinking", bool, default=True) and budget != 0
    variables.finish()
    return {"thinking": thinking, "thinking_budget": budget}
