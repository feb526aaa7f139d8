"""What a user's message stores of its files. It is all that later turns need, whatever becomes of the files."""

from dataclasses import dataclass, fields
from typing import TypeVar

MAX_RECORDS = 100
MAX_KEPT_CHARACTERS = 24_000


@dataclass(frozen=True)
class Attachment:
    path: str = ""
    sha256: str = ""
    size: int = 0
    pages: int = 0
    text: str = ""  # all of it, or none if it is longer than MAX_KEPT_CHARACTERS
    note: str = ""


@dataclass(frozen=True)
class Passage:
    path: str = ""
    page: int = 0
    line: int = 0  # in a file without pages
    text: str = ""  # none if the file could not be searched
    note: str = ""


Record = TypeVar("Record", Attachment, Passage)


def records_of(kind: type[Record], stored: object) -> list[Record]:
    """They may come from an imported chat, so a field of the wrong type is left out."""
    types = {field.name: field.type for field in fields(kind)}
    records = (
        kind(**{name: entry[name] for name in types if type(entry.get(name)) is types[name]})
        for entry in (stored[:MAX_RECORDS] if isinstance(stored, list) else ())
        if isinstance(entry, dict)
    )
    return [record for record in records if record.path]
