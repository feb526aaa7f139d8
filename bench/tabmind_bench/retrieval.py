"""How often search finds the passage that answers a question: python -m tabmind_bench.retrieval FOLDER"""

import asyncio
import re
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

import numpy as np

from tabmind.documents.index import Index, rank, similarities
from tabmind.documents.reading import read_document
from tabmind_export.progress import ignore
from tabmind_server.native.embedder import open_embedder

_QUESTIONS = Path(__file__).with_suffix(".toml")
_TOPS = (1, 3, 8)


async def _places(folder: Path) -> dict[tuple[str, str], list[int]]:
    """By kind of question and way of searching: where the first passage with the answer was ranked."""
    embedder, places = open_embedder(ignore), defaultdict(list)
    for name, kinds in tomllib.loads(_QUESTIONS.read_text(encoding="utf-8")).items():
        document = await read_document((folder / name).read_bytes(), lambda text: None)
        index = await Index.of(name, "", document, lambda text: None)
        await index.embed(range(len(index.passages)), embedder)
        for kind, questions in kinds.items():
            for question, answer in questions.items():
                queries = [(question, 1.0)]
                by_meaning = np.argsort(-await similarities([index], queries, embedder))
                rankings = {
                    "keywords": await rank([index], queries, None),
                    "embeddings": [index.passages[row] for row in by_meaning],
                    "both": await rank([index], queries, embedder),
                }
                for way, ranked in rankings.items():
                    hits = [bool(re.search(answer, " ".join(passage.text.split()))) for passage in ranked]
                    if not any(hits):
                        sys.exit(f"{name} does not hold “{answer}”. Is it the version that {_QUESTIONS.name} names?")
                    places[kind, way].append(hits.index(True))
    return places


if __name__ == "__main__":
    for (kind, way), places in asyncio.run(_places(Path(sys.argv[1]))).items():
        counts = "  ".join(f"top {top}: {sum(place < top for place in places):2}" for top in _TOPS)
        print(f"{kind:10} {way:10} {counts}  of {len(places)}")
