"""Backends that say what a test tells them to, and a model with MiniCPM5's control tokens to say it with."""

import json
import zlib

import numpy as np
import pytest

from support.reference import run
from support.servers import ROOT
from tabmind.chat import Chat, ReplyOptions
from tabmind.decoding.cache import PrefixCache
from tabmind.decoding.settings import Sampling
from tabmind.events import TextDelta
from tabmind.messages import Message
from tabmind.model import Model
from tabmind_server.native.tokenizer import vocabulary_of

GREEDY = Sampling(temperature=0, max_tokens=6)
UNLIMITED = Sampling(temperature=0)
SIZE, END = 540, 2
SHARED = ROOT.parent / "shared" / "models"
TEMPLATES = [f"{model}/chat_template.jinja" for model in ("minicpm5-1b", "minicpm5-2b", "qwen3", "smollm3")]
TEMPLATES.append("minicpm5-2b/chat_template.onnx-export.jinja")
MARKUP = ["<think>", "</think>", "<function", "</function>", "<param", "</param>", "<tool_call>", "</tool_call>"]
MARKUP += ["<tool_response>", "</tool_response>", "/think"]
_TURNS = (
    "{% if tools %}{{ tools | tojson }}{% endif %}"
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
# One opens the thought itself, and one leaves that to the model.
OWN_TEMPLATES = {
    "minicpm5": _TURNS + "{# <function name= #}{{ '<think>\n' if enable_thinking else '<think>\n\n</think>\n\n' }}",
    "hermes": _TURNS + "{# <tool_call> #}{{ '' if enable_thinking else '<think>\n\n</think>\n\n' }}",
}


def template_named(name):
    if name in OWN_TEMPLATES:
        return OWN_TEMPLATES[name]
    if not SHARED.exists():
        pytest.skip("the models' templates are not part of the project")
    return (SHARED / name).read_text(encoding="utf-8")


def marked_model(tiny_source, template):
    spec = json.loads((tiny_source / "tokenizer.json").read_bytes())
    spec["added_tokens"] += [{"id": 512 + at, "content": tag, "special": True} for at, tag in enumerate(MARKUP)]
    texts = {"config.json": (tiny_source / "config.json").read_text(encoding="utf-8"), "chat_template.jinja": template}
    return Model(texts, vocabulary_of(spec))


def tool(name, required=None, /, **properties):
    required = list(properties) if required is None else required
    parameters = {"type": "object", "properties": properties, "required": required}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


class Scripted:
    """Predicts `choose(everything in its cache)`: a token, or all the logits."""

    def __init__(self, choose, capacity=400, can_rewind=True, max_rows=1):
        self.choose, self.capacity, self.can_rewind, self.max_rows = choose, capacity, can_rewind, max_rows
        self.held, self.ran = [], 0

    async def forward(self, tokens, position):
        assert position <= len(self.held) and (self.can_rewind or position in {0, len(self.held)})
        self.held[position:] = tokens
        assert len(self.held) <= self.capacity
        self.ran += len(tokens)
        chosen = self.choose(self.held)
        return chosen if isinstance(chosen, np.ndarray) else np.eye(1, SIZE, chosen, np.float32)[0]

    async def forward_rows(self, tokens, position):
        assert len(tokens) <= self.max_rows
        return [await self.forward([token], position + at) for at, token in enumerate(tokens)]

    async def read_cache(self, start, count):
        return json.dumps(self.held[start : start + count]).encode()

    async def write_cache(self, start, count, values):
        assert start <= len(self.held)
        self.held[start:] = json.loads(bytes(values))
        assert len(self.held) == start + count <= self.capacity


def saying(ids):
    upcoming = iter(ids)
    return Scripted(lambda held: next(upcoming))


class Actor(Scripted):
    """Says its lines, whatever tokens it is made to use. Once it is kept from them, it improvises."""

    def __init__(self, model, capacity=8000, can_rewind=True, max_rows=1):
        super().__init__(self._next, capacity, can_rewind, max_rows)
        self.model, self.chat = model, Chat(model, PrefixCache(self))

    def reply(self, lines, messages=None, settings=UNLIMITED, stop_after=None, **options):
        messages, options = messages or user("Hi"), ReplyOptions(**options)
        self._lines = [*(self.model.vocabulary.encode(lines) if isinstance(lines, str) else lines), END]
        self._start = None

        async def collect():
            seen = []
            async for event in self.chat.reply(messages, settings, options, cancelled=lambda: len(seen) == stop_after):
                self._start = self._start or event.input_tokens
                seen.append(event)
            return seen

        return run(collect())

    def _next(self, held):
        said = held[self._start :]
        if said == self._lines[: len(said)] and len(said) < len(self._lines):
            return self._lines[len(said)]
        logits = np.random.default_rng(zlib.crc32(repr(said).encode())).normal(size=SIZE).astype(np.float32)
        closers = self.model.vocabulary.encode('"]}</param></function>')
        logits[[*closers, END]] += min(len(said) / 20, 5)
        return logits


def events(chat, messages, settings=GREEDY, stop_after=None):
    seen = []

    async def collect():
        async for event in chat.reply(messages, settings, cancelled=lambda: len(seen) >= (stop_after or 1e9)):
            seen.append(event)

    run(collect())
    return seen


def text(seen, kind=TextDelta):
    return "".join(event.text for event in seen if type(event) is kind)


def user(content):
    return [Message("user", content)]
