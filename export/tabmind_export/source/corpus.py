"""The model-written texts under `texts/`, as token ids. Conversations go through the model's own template."""

import json
import tomllib
from importlib.resources import files
from typing import Any

import jinja2
import torch
from tokenizers import Tokenizer
from torch import Tensor
from transformers.utils.chat_template_utils import render_jinja_template

from tabmind.errors import TabmindError
from tabmind_export.source.checkpoint import Checkpoint

# Bounds the work when a small vocabulary spells text out letter by letter.
_MAX_TOKENS = 1024


def calibration(checkpoint: Checkpoint) -> list[Tensor]:
    return _encode(checkpoint, "calibration.toml")


def held_out(checkpoint: Checkpoint) -> list[Tensor]:
    return _encode(checkpoint, "held_out.toml")


def _encode(checkpoint: Checkpoint, file: str) -> list[Tensor]:
    corpus = tomllib.loads((files(__package__) / "texts" / file).read_text(encoding="utf-8"))
    try:
        tokenizer = Tokenizer.from_file(str(checkpoint.folder / "tokenizer.json"))
    except Exception as error:  # tokenizers raises nothing narrower
        raise TabmindError(
            f"The tokenizer.json of {checkpoint.name} is damaged ({error}). Get an intact copy."
        ) from error
    tokenizer.no_padding()
    tokenizer.enable_truncation(min(_MAX_TOKENS, checkpoint.config.get("max_position_embeddings", _MAX_TOKENS)))
    encodings = [tokenizer.encode(document["text"]) for document in corpus["document"]]
    encodings += [tokenizer.encode(_render(checkpoint, chat), add_special_tokens=False) for chat in corpus["chat"]]
    if max(max(encoding.ids) for encoding in encodings) >= checkpoint.config["vocab_size"]:
        raise TabmindError(f"The tokenizer of {checkpoint.name} has more tokens than the model. Get an intact copy.")
    return [torch.tensor(encoding.ids) for encoding in encodings]


def _render(checkpoint: Checkpoint, chat: dict[str, Any]) -> str:
    def render(messages: list[dict[str, Any]], tools: list[Any] | None) -> str:
        variables: dict[str, Any] = {"tools": tools, "chat_template": checkpoint.template, **checkpoint.special_tokens}
        return render_jinja_template([messages], **variables)[0][0]

    messages = [_message(turn) for turn in chat["turns"]]
    tools = [{"type": "function", "function": json.loads(tool)} for tool in chat.get("tools", ())]
    try:
        return render(messages, tools or None)
    except (jinja2.TemplateError, TypeError):
        # Some templates reject system messages or tools. Every one takes a user and an assistant in turn.
        spoken = [message["content"] for message in messages if message["role"] != "system"]
        plain = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(spoken)]
    try:
        return render(plain, None)
    except (jinja2.TemplateError, TypeError) as error:
        raise TabmindError(
            f"The chat template of {checkpoint.name} fails on a plain conversation ({error}). Repair or replace it."
        ) from error


def _message(turn: dict[str, Any]) -> dict[str, Any]:
    role = next(role for role in ("system", "user", "assistant", "tool") if role in turn)
    message = {"role": role, "content": turn[role]}
    if "thinking" in turn:
        message["reasoning_content"] = turn["thinking"]
    if "call" in turn:
        message["tool_calls"] = [{"type": "function", "function": {"name": turn["call"], "arguments": turn["with"]}}]
    return message
