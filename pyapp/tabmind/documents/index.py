"""Ranks passages by their words and their meaning."""

import asyncio
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from tabmind.documents.document import Document, Report
from tabmind.documents.embedding import DIMENSIONS, Embedder
from tabmind.documents.keywords import Keywords, keyword_scores
from tabmind.documents.records import Passage
from tabmind.documents.splitting import split

# The best match by keywords gains this much on a cosine.
KEYWORD_WEIGHT = 0.4
_RERANKED = 16

Queries = Sequence[tuple[str, float]]  # texts and their weights


class Index:
    def __init__(self, path: str, sha256: str, passages: list[Passage], keywords: Keywords) -> None:
        self.path, self.sha256, self.passages, self.keywords = path, sha256, passages, keywords
        self.vectors = np.zeros((len(passages), DIMENSIONS), np.float32)  # zero until embedded
        self.is_embedded = False

    @classmethod
    async def of(cls, path: str, sha256: str, document: Document, report: Report) -> "Index":
        passages, keywords = [], Keywords()
        for number, passage in enumerate(split(path, document), 1):
            passages.append(passage)
            keywords.add(passage.text)
            if number % 100 == 0:
                report(f"Passage {number:,}")
                await asyncio.sleep(0)
        return cls(path, sha256, passages, keywords)

    async def embed(self, rows: Iterable[int], embedder: Embedder) -> None:
        for row in rows:
            if not self.vectors[row].any():
                self.vectors[row], _ = await embedder.embed([self.passages[row].text])


async def rank(indexes: Sequence[Index], queries: Queries, embedder: Embedder | None) -> list[Passage]:
    """Every passage, best first."""
    places = [(index, row) for index in indexes for row in range(len(index.passages))]
    if not places:
        return []
    scores = keyword_scores([index.keywords for index in indexes], queries)
    scores *= KEYWORD_WEIGHT / (scores.max() or 1)
    if embedder and queries:
        # While a file is still being indexed, its best matches by keywords jump the queue.
        for index, row in (places[place] for place in np.argsort(-scores, kind="stable")[:_RERANKED]):
            await index.embed([row], embedder)
        scores += await similarities(indexes, queries, embedder)
    # Where nothing matches, the order is spread over the files rather than their first pages.
    spread = np.arange(len(places)) * 0.618034 % 1
    return [index.passages[row] for index, row in (places[place] for place in np.lexsort((spread, -scores)))]


async def similarities(indexes: Sequence[Index], queries: Queries, embedder: Embedder) -> NDArray[np.float32]:
    vectors, _ = await embedder.embed([text for text, _ in queries])
    query = np.average(vectors, axis=0, weights=[weight for _, weight in queries]).astype(np.float32)
    cosines = np.concatenate([index.vectors @ query for index in indexes])
    return np.asarray(cosines / np.linalg.norm(query))
