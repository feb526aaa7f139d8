"""The mind's two protocols on native libraries, and answers to compare the page's with."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tabmind.loading.shape import Shape
from tabmind.manifest import TEXT_FILES
from tabmind.model import Model
from tabmind_export.folder import read_manifest
from tabmind_server.native.backend import NativeBackend
from tabmind_server.native.tokenizer import vocabulary_of

NEAR_TIE = 0.5  # a tenth of the spread of the tiny models' logits


def run(coroutine):
    # In a thread, as Playwright keeps an event loop running in this one.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, coroutine).result()


def model_of(folder, **replaced):
    texts = {name: (folder / name).read_text(encoding="utf-8") for name in TEXT_FILES if (folder / name).exists()}
    return Model(texts | replaced, vocabulary_of(json.loads(texts["tokenizer.json"])))


def backend_of(folder):
    shape = Shape.from_config(json.loads((folder / "config.json").read_bytes()))
    return NativeBackend(read_manifest(folder), lambda path: folder / path, shape)


def greedy_reply(folder, turns, tokens, ties_towards=""):
    """The prompt's length and the reply, by transformers' tokenizer and native onnxruntime, with no cache.

    Processors round differently, so a near tie may be settled for the token that goes on with `ties_towards`.
    """
    from transformers import AutoTokenizer

    tokenizer, backend = AutoTokenizer.from_pretrained(folder), backend_of(folder)
    turns = [turns] if isinstance(turns, str) else turns
    messages = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(turns)]
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True)
    reply = []
    while len(reply) < tokens:
        logits = run(backend.forward(prompt + reply, 0))
        tied = sorted(np.flatnonzero(logits > logits.max() - NEAR_TIE).tolist(), key=lambda token: -logits[token])
        token = next((token for token in tied if ties_towards.startswith(tokenizer.decode([*reply, token]))), tied[0])
        if token == tokenizer.eos_token_id:
            break
        reply.append(token)
    return len(prompt), tokenizer.decode(reply)
