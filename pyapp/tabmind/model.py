"""What a model's text files say about talking to it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from tabmind.decoding.settings import Sampling
from tabmind.errors import TabmindError
from tabmind.messages import Message, Tool
from tabmind.prompt.encoder import PromptEncoder
from tabmind.prompt.vocabulary import Vocabulary
from tabmind.protocol.dialects import dialect_of

# For a model whose publisher says nothing about sampling.
_UNSTATED = Sampling(temperature=0.7, top_p=0.9)
_STATED_KEYS = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty", "presence_penalty", "frequency_penalty")


class Model:
    def __init__(self, texts: Mapping[str, str], vocabulary: Vocabulary) -> None:
        """`texts` maps the names of the folder's text files, tokenizer.json aside, to their contents."""
        self.vocabulary = vocabulary
        self.config = config = _read(texts, "config.json")
        generation = _read(texts, "generation_config.json")
        special = _special_tokens(_read(texts, "special_tokens_map.json") | _read(texts, "tokenizer_config.json"))
        source = template_source(texts)
        self.prompts = PromptEncoder(source, special, vocabulary)
        self.thinks = thinks(source)
        self.calls_tools = calls_tools(source)
        self.defaults = _defaults(generation)
        ends = [
            generation.get("eos_token_id", config.get("eos_token_id")),
            vocabulary.id_of(special.get("eos_token", "")),
        ]
        listed = [token for end in ends for token in (end if isinstance(end, list) else [end])]
        self.stop_ids: set[int] = {token for token in listed if token is not None}

    def encode(self, messages: Sequence[Message], *, thinking: bool = True, tools: Sequence[Tool] = ()) -> list[int]:
        return self.prompts.encode(messages, thinking=thinking, tools=tools)


def template_source(texts: Mapping[str, str]) -> str:
    template = texts.get("chat_template.jinja") or _read(texts, "tokenizer_config.json").get("chat_template")
    if isinstance(template, list):
        template = next((entry["template"] for entry in template if entry["name"] == "default"), None)
    if not template:
        raise TabmindError("This model has no chat template. Choose its chat or instruct version.")
    return str(template)


def thinks(template: str) -> bool:
    return "<think>" in template


def calls_tools(template: str) -> bool:
    return dialect_of(template) is not None


def _read(texts: Mapping[str, str], name: str) -> dict[str, Any]:
    try:
        return dict(json.loads(texts.get(name, "{}")))
    except (ValueError, TypeError) as error:
        raise TabmindError(f"The model's {name} is not a JSON object: {error}") from error


def _special_tokens(config: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: token["content"] if isinstance(token, dict) else token
        for name, token in config.items()
        if name.endswith("_token") and isinstance(token, str | dict)
    }


def _defaults(generation: Mapping[str, Any]) -> Sampling:
    stated = {key: generation[key] for key in _STATED_KEYS if key in generation}
    if generation.get("do_sample") is False:
        stated["temperature"] = 0
    return (Sampling() if "temperature" in stated else _UNSTATED).updated(stated)
