"""Puts attached files into a conversation.

A message's text follows from that message and the model alone. So it is the same in every turn, and the KV cache is
reused.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from tabmind.documents import prompt
from tabmind.documents.document import Report
from tabmind.documents.finder import Finder, Found
from tabmind.documents.index import Queries
from tabmind.documents.records import MAX_KEPT_CHARACTERS, Attachment, Passage, records_of

MAX_PASSAGES = 8
MAX_SEARCHED_FILES = 20
_QUERY_CHARACTERS = 500
# "And in May?" needs the question before it, but a new subject must win over that.
_EARLIER_WEIGHT = 0.35

Fields = Mapping[str, Any]


class Grounding:
    def __init__(self, count: Callable[[str], int], capacity: int) -> None:
        """`count` gives a text's tokens."""
        self._count, self._capacity = count, capacity

    def render(self, message: Fields) -> str:
        files, whole = _files_of(message), self._shown_whole(message)
        shown = [prompt.whole(file) if file in whole else prompt.mention(file) for file in files]
        return prompt.compose(shown, self._fitting(_passages_of(message)), message["content"])

    async def search(self, messages: Sequence[Fields], finder: Finder, report: Report) -> list[Passage]:
        """Passages for the last message, unless it has some or is not the user's."""
        last = messages[-1]
        if last["role"] != "user" or _passages_of(last) or not (files := self._unseen(messages)):
            return []
        found = await finder.find(files, _queries(messages), report)
        chosen = self._fitting(_candidates(found, {file.path for file in _files_of(last)}))
        return [*(replace(passage, note=found.notes[passage.path]) for passage in chosen), *found.lost]

    def _shown_whole(self, message: Fields) -> list[Attachment]:
        room, shown = self._capacity // 3, []
        for file in sorted(_files_of(message), key=lambda file: len(file.text)):
            if 0 < len(file.text) <= MAX_KEPT_CHARACTERS and (room := room - self._count(prompt.whole(file))) >= 0:
                shown.append(file)
        return shown

    def _unseen(self, messages: Sequence[Fields]) -> list[Attachment]:
        """Newest first: the long files, and short ones so far back that their turn may be dropped to fit."""
        files: dict[str, Attachment | None] = {}
        room = self._capacity // 2
        for message in reversed(messages):
            if room >= 0:
                room -= self._count((self.render(message) + message.get("reasoning", ""))[: 10 * self._capacity])
            seen = self._shown_whole(message) if room >= 0 or message is messages[-1] else []
            for file in _files_of(message):
                files.setdefault(file.path, None if file in seen else file)
        return list(filter(None, files.values()))[:MAX_SEARCHED_FILES]

    def _fitting(self, passages: Iterable[Passage]) -> list[Passage]:
        """The first ones, and at least one, along with those that only say that a file is gone."""
        room, kept = self._capacity // 4, list[Passage]()
        for passage in passages:
            room -= self._count(prompt.excerpt(passage)[: 10 * self._capacity]) if room >= 0 else 0
            if room >= 0 or not kept or not passage.text:
                kept.append(passage)
        return kept


def _files_of(message: Fields) -> list[Attachment]:
    return records_of(Attachment, message.get("attachments")) if message["role"] == "user" else []


def _passages_of(message: Fields) -> list[Passage]:
    return records_of(Passage, message.get("passages")) if message["role"] == "user" else []


def _queries(messages: Sequence[Fields]) -> Queries:
    *earlier, question = (message["content"] for message in messages if message["role"] == "user")
    weighted = [(question, 1.0), *((text, _EARLIER_WEIGHT) for text in earlier[-1:] if not _files_of(messages[-1]))]
    return [(_ends(text), weight) for text, weight in weighted if text.strip()]


def _ends(text: str) -> str:
    """A long paste has its question at one end."""
    return text if len(text) <= 2 * _QUERY_CHARACTERS else f"{text[:_QUERY_CHARACTERS]} {text[-_QUERY_CHARACTERS:]}"


def _candidates(found: Found, new_paths: set[str]) -> Iterable[Passage]:
    """A file that has just been attached is sure of its best passage, and of its opening, which says what it is."""
    best = {passage.path: passage for passage in reversed(found.ranked)}
    openings = [passage for passage in found.openings if passage.path in new_paths]
    owed = [best[opening.path] for opening in openings]
    ordered = [*found.ranked[:1], *owed, *found.ranked[:3], *openings, *found.ranked[:MAX_PASSAGES]]
    return islice(dict.fromkeys(ordered), MAX_PASSAGES)
