"""A file's text, and the limits on it."""

from collections.abc import Callable
from dataclasses import dataclass

from tabmind.errors import TabmindError

MAX_BYTES = 50 * 10**6
MAX_PAGES = 2_000
MAX_CHARACTERS = 10 * 10**6

# Hears how far a reader has come, in words. It cancels the reading by raising.
Report = Callable[[str], None]


class Unreadable(TabmindError):
    """Its message follows the file's name."""


@dataclass(frozen=True)
class Document:
    pages: list[str]
    paged: bool = False  # if not, there is one page, and places in it are told by line
    note: str = ""  # what is missing from it

    @property
    def text(self) -> str:
        if not self.paged:
            return self.pages[0]
        return "\n".join(f"[Page {number}]\n{page}" for number, page in enumerate(self.pages, 1))


def check_length(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise Unreadable(f"is too large: it has over {MAX_CHARACTERS:,} characters. Attach a part of it.")
