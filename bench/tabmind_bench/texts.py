"""Prompts that nobody tuned to: passages of Python's own manual and library, drawn anew for each run."""

import inspect
import json
import random
from importlib import import_module
from pydoc_data.topics import topics

from tabmind_server.models.store import StoredModel
from tabmind_server.native.tokenizer import NativeTokenizer

_MODULES = ("calendar", "configparser", "difflib", "fractions", "shlex", "statistics", "tarfile", "textwrap")
_SUBJECTS = ("a lighthouse keeper", "a lost robot", "two rival bakers", "a river", "an old map", "a night train")
_PLACES = ("Bergen", "Porto", "Dakar", "Muscat", "Kochi", "Busan", "Lima")


class Texts:
    def __init__(self, model: StoredModel, seed: int) -> None:
        self._random = random.Random(seed)
        self._tokenizer = NativeTokenizer(json.loads(model.locate("tokenizer.json").read_bytes()))
        end = json.loads(model.locate("tokenizer_config.json").read_bytes())["eos_token"]
        self.end: str = end if isinstance(end, str) else end["content"]
        self._manual = " ".join(" ".join(topics.values()).split())

    def reply_ids(self, text: str) -> list[int]:
        return self._tokenizer.encode(text + self.end)

    def story(self) -> str:
        return f"Write a long story about {self._random.choice(_SUBJECTS)} in {self._random.choice(_PLACES)}."

    def passage(self, tokens: int) -> str:
        return self._cut(self._manual, ". ", tokens)

    def file_and_edit(self, tokens: int) -> tuple[str, str]:
        """Source code, and the same with one line changed and one added."""
        source = inspect.getsource(import_module(self._random.choice(_MODULES)))
        lines = self._cut(source[source.index("def ") :].encode("ascii", "ignore").decode(), "\n", tokens).split("\n")
        edited = list(lines)
        edited[len(lines) // 3] += "  # checked twice"
        edited.insert(2 * len(lines) // 3, "    log.debug('halfway')")
        return "\n".join(lines), "\n".join(edited)

    def _cut(self, text: str, boundary: str, tokens: int) -> str:
        enough = tokens * 12
        start = text.index(boundary, self._random.randrange(max(len(text) - 2 * enough, 1))) + len(boundary)
        return self._tokenizer.decode(self._tokenizer.encode(text[start : start + enough])[:tokens]).strip()
