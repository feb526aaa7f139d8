"""Cuts a document into passages, none of which crosses a page."""

from collections.abc import Iterator

from tabmind.documents.document import Document
from tabmind.documents.records import Passage

# Bytes follow tokens more closely than characters do, across scripts.
PASSAGE_BYTES = 800
_PROSE_BREAKS = (("\n\n",), (".\n", "。", ". ", "? ", "! "), ("\n",), (" ",))
_ROW_BREAKS = (("\n",),)
_HEADER_CHARACTERS = 400


def split(path: str, document: Document) -> Iterator[Passage]:
    is_table = path.lower().endswith((".csv", ".tsv")) and not document.paged
    for number, page in enumerate(document.pages, 1):
        header = _header(page) if is_table else ""
        start, line = 0, 1
        while start < len(page):
            piece = _first_piece(page[start : start + PASSAGE_BYTES + 1], _ROW_BREAKS if is_table else _PROSE_BREAKS)
            if piece.strip():
                text = piece.lstrip("\n")
                first_line = line + len(piece) - len(text)
                # Rows mean nothing without their columns' names.
                text = (text if header in text else f"{header}\n{text}").rstrip()
                yield Passage(path, page=number, text=text) if document.paged else Passage(path, 0, first_line, text)
            start += len(piece)
            line += piece.count("\n")


def _first_piece(window: str, breaks: tuple[tuple[str, ...], ...]) -> str:
    encoded = window.encode(errors="replace")
    if len(encoded) <= PASSAGE_BYTES:
        return window
    window = window[: len(encoded[:PASSAGE_BYTES].decode(errors="ignore"))]
    earliest = 0 if breaks is _ROW_BREAKS else len(window) // 2
    for marks in breaks:
        if ends := [at + len(mark) for mark in marks if (at := window.rfind(mark, earliest)) >= 0]:
            return window[: max(ends)]
    return window


def _header(table: str) -> str:
    """The first of the top lines with about as many filled cells as any, since a title may stand above it."""
    lines = table[: 50 * _HEADER_CHARACTERS].split("\n")[:10]
    delimiter = max(",;\t|", key=lambda mark: sum(line.count(mark) for line in lines))
    filled = [sum(bool(cell.strip(' "')) for cell in line.split(delimiter)) for line in lines]
    header = next((line for line, count in zip(lines, filled, strict=True) if 2 * count > max(filled)), "")
    return header[:_HEADER_CHARACTERS]
