"""The text of a DOCX file: its body, then its notes, headers and footers."""

import zipfile
import zlib
from xml.parsers.expat import ExpatError

from tabmind.documents.document import Document, Report, Unreadable, check_length
from tabmind.documents.numbering import Numbering
from tabmind.documents.office import Attributes, Package

_PAGE_BREAK = "\f"  # XML can't hold one
_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
# Tracked changes' old text and formatting, a second copy of a text box, and the reading hints of ruby.
_SKIPPED = frozenset({"del", "moveFrom", "pPrChange", "Fallback", "rt"})
_AFTER_BODY = ("footnotes", "endnotes", "header", "footer")
_DAMAGE = (zipfile.BadZipFile, zlib.error, ExpatError, EOFError, ValueError, LookupError, RuntimeError, OverflowError)


class _Writer:
    def __init__(self, numbering: Numbering) -> None:
        self.pieces: list[str] = []
        self._numbering = numbering
        self._properties: dict[str, str] = {}
        self._characters = self._skipping = 0
        self._page_is_empty = True

    def start(self, names: list[str], attributes: Attributes) -> None:
        name = names[-1]
        self._skipping += name in _SKIPPED
        if self._skipping:
            return
        if name == "lastRenderedPageBreak" or (name == "br" and attributes.get("type") == "page"):
            # Word marks a break that was typed once more, where the next page starts.
            if name == "br" or not self._page_is_empty:
                self._write(_PAGE_BREAK)
            self._page_is_empty = True
        elif name in _MARKS and names[-2:-1] == ["r"]:
            self._write(_MARKS[name])
        elif name in {"pStyle", "numId", "ilvl"}:
            self._properties[name] = attributes.get("val", "0")
        elif name in {"footnoteReference", "endnoteReference"}:
            self._write(f"[{name.removesuffix('Reference')} {attributes.get('id')}]")
        elif name in {"footnote", "endnote"} and "type" not in attributes:
            self._write(f"[{name} {attributes.get('id')}] ")

    def text(self, names: list[str], text: str) -> None:
        if names[-1] == "t" and not self._skipping:
            self._write(text)
            self._page_is_empty = False

    def end(self, names: list[str]) -> None:
        name = names[-1]
        if self._skipping:
            self._skipping -= name in _SKIPPED
        elif name == "pPr":
            self._write(self._numbering.next_label(self._properties))
            self._properties = {}
        elif name == "p":
            self._write(" " if "tc" in names else "\n")
        elif name in {"tc", "tr"}:
            self._write("| " if name == "tc" else "\n")

    def _write(self, text: str) -> None:
        self.pieces.append(text)
        self._characters += len(text) or 1
        check_length(self._characters)


async def read_docx(content: bytes, report: Report) -> Document:
    try:
        return await _read(Package(content, report))
    except _DAMAGE as error:
        raise Unreadable(f"is a damaged DOCX file ({str(error)[:100]}). Save or download it again.") from error


async def _read(package: Package) -> Document:
    top = await package.related()
    body = top.get("officeDocument", [""])[0]
    if not body.startswith("word/"):
        raise Unreadable("is not text, PDF or DOCX. Save a sheet as CSV, and other documents as PDF.")
    related, numbering = await package.related(body), Numbering()
    for part in [*related.get("numbering", ()), *related.get("styles", ())]:
        await package.parse(part, numbering.learn)
    writer = _Writer(numbering)
    await package.parse(body, writer.start, writer.text, writer.end)
    text, writer.pieces = "".join(writer.pieces), []
    for part in (part for kind in _AFTER_BODY for part in related.get(kind, ())):
        await package.parse(part, writer.start, writer.text, writer.end)
    text += "".join(writer.pieces).replace(_PAGE_BREAK, "")
    if not text.strip(" \t\n\f|"):
        raise Unreadable("has no text. If it holds scanned pages, run them through OCR first.")
    # A DOCX has pages only as its last editor laid them out. They are trusted if they add up to that editor's count.
    if 1 < text.count(_PAGE_BREAK) + 1 == await _stated_pages(package, top):
        return Document([page.strip() for page in text.split(_PAGE_BREAK)], True)
    return Document([text.replace(f"\n{_PAGE_BREAK}", "\n").replace(_PAGE_BREAK, "\n").strip()])


async def _stated_pages(package: Package, top: dict[str, list[str]]) -> int:
    stated: dict[str, str] = {}
    for part in top.get("extended-properties", ()):
        await package.parse(part, on_text=lambda names, text: stated.update({names[-1]: text}))
    return int(stated["Pages"]) if stated.get("Pages", "").isdecimal() else 0
