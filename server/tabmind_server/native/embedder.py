"""The embedding model on native onnxruntime."""

import asyncio
import json

import numpy as np
import onnxruntime

from tabmind.documents.embedding import MANIFEST, Embedder, Vectors
from tabmind_export.progress import Report
from tabmind_server.models.embedder import StoredEmbedder
from tabmind_server.native.tokenizer import NativeTokenizer


def open_embedder(report: Report) -> Embedder:
    """Fetches the model if need be."""
    stored = StoredEmbedder()
    stored.fetch_all(report)
    spec = json.loads(stored.locate("tokenizer.json").read_bytes())
    tokenizer = NativeTokenizer(spec | {"added_tokens": [], "padding": None, "truncation": None})
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # a chat model may need the cores
    session = onnxruntime.InferenceSession(stored.locate(MANIFEST.graph), options, providers=["CPUExecutionProvider"])

    def run(tokens: list[int]) -> Vectors:
        ids = np.array([tokens], np.int64)
        feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return np.asarray(session.run(["last_hidden_state"], feeds)[0])

    return Embedder(tokenizer.encode, lambda tokens: asyncio.to_thread(run, tokens))
