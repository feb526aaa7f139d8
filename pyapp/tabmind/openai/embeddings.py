"""Requests for embeddings, and their answers."""

import base64
from collections.abc import Callable
from dataclasses import dataclass

from tabmind.documents.embedding import DIMENSIONS, NAME, Embedder
from tabmind.openai.errors import TOO_LONG, ApiError
from tabmind.openai.fields import Fields
from tabmind.openai.shapes import Json

MAX_INPUTS = 2048
MAX_CHARACTERS = 50_000


@dataclass(frozen=True)
class EmbeddingRequest:
    texts: list[str]
    as_base64: bool


def read_embedding_request(body: object) -> EmbeddingRequest:
    request = Fields(body)
    given = request.require("input", str, list)
    texts = [given] if isinstance(given, str) else given
    if not 0 < len(texts) <= MAX_INPUTS or not all(isinstance(text, str) and text for text in texts):
        request.refuse("input", f"Give 1 to {MAX_INPUTS:,} strings, none of them empty. Token ids are not supported.")
    as_base64 = request.choice("encoding_format", ["float", "base64"], "float") == "base64"
    request.finish({"model", "user"}, {"dimensions": DIMENSIONS})
    return EmbeddingRequest(texts, as_base64)


async def embeddings(embedder: Embedder, request: EmbeddingRequest, cancelled: Callable[[], bool]) -> Json:
    for index, text in enumerate(request.texts):
        if len(text) > MAX_CHARACTERS or embedder.count(text) > embedder.max_tokens:
            reason = f"It has over {embedder.max_tokens} tokens or {MAX_CHARACTERS:,} characters. Split it."
            raise ApiError(reason, f"input[{index}]", code=TOO_LONG)
    data, tokens = [], 0
    for index, text in enumerate(request.texts):
        if cancelled():
            break
        [vector], [count] = await embedder.embed([text])
        numbers = base64.b64encode(vector.astype("<f4").tobytes()).decode() if request.as_base64 else vector.tolist()
        data.append({"object": "embedding", "index": index, "embedding": numbers})
        tokens += count
    return {"object": "list", "model": NAME, "data": data, "usage": {"prompt_tokens": tokens, "total_tokens": tokens}}
