"""The text of a PDF, by pypdf."""

import asyncio
import io
import logging
import time
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pypdf
from pypdf.errors import DependencyError, LimitReachedError
from pypdf.generic import StreamObject

from tabmind.documents.document import MAX_PAGES, Document, Report, Unreadable, check_length

MAX_STREAM_BYTES = 5 * 10**6
# Reading has this long in hand at most. Each page that gives text earns some back.
GRACE_SECONDS = 20
_SECONDS_A_PAGE = 3
# In thousandths of an em. TeX's fonts have no space, and pypdf's own guess at its width runs their words together.
_SPACE_WIDTH = 200
_UNPACKERS = ("array_based_stream", "ascii85", "brotli", "lzw", "run_length", "zlib")
_LIMITS = pypdf.Configuration(jbig2dec_binary=None, page_tree_maximum_entries=4 * MAX_PAGES).with_overwrites(
    **{f"{name}_maximum_output_length": MAX_STREAM_BYTES for name in _UNPACKERS}
)
_TOO_COMPLEX = f"is too large or complex: the limits are {MAX_PAGES:,} pages, and 5 MB of drawing a page."
_ENCRYPTED = "is encrypted. Open it in a viewer, print it to a new PDF, and attach that."
_TIDY = dict.fromkeys(set(range(32)) - {9, 10}, " ") | {
    ligature: unicodedata.normalize("NFKC", chr(ligature)) for ligature in range(0xFB00, 0xFB07)
}

logging.getLogger("pypdf").setLevel(logging.CRITICAL)


class _OutOfTime(BaseException):
    """Not an Exception, as pypdf carries on after most of those."""


class _Reader(pypdf.PdfReader):
    deadline = float("inf")

    def get_object(self, indirect_reference: Any) -> Any:
        if time.monotonic() > self.deadline:
            raise _OutOfTime
        return super().get_object(indirect_reference)

    def cache_indirect_object(self, generation: int, idnum: int, obj: Any) -> Any:
        """A cached stream would keep its unpacked bytes, so memory would grow with every page."""
        super().cache_indirect_object(generation, idnum, obj)
        if isinstance(obj, StreamObject) and obj.get("/Type") != "/ObjStm" and obj.get("/Subtype") != "/Image":
            del self.resolved_objects[generation, idnum]
        return obj


async def read_pdf(content: bytes, report: Report) -> Document:
    pages, failure, characters, seconds_left = list[str](), None, 0, float(GRACE_SECONDS)
    with pypdf.apply_configuration(_LIMITS):
        try:
            reader = _open(content)
            for number, page in enumerate(reader.pages, 1):
                report(f"Page {number:,} of {len(reader.pages):,}")
                await asyncio.sleep(0)
                reader.deadline = time.monotonic() + seconds_left
                try:
                    pages.append(_text_of(page))
                except Unreadable as error:
                    pages.append("")
                    failure = error
                earned = _SECONDS_A_PAGE if pages[-1] else 0
                seconds_left = min(reader.deadline - time.monotonic() + earned, GRACE_SECONDS)
                check_length(characters := characters + len(pages[-1]))
        except _OutOfTime:
            raise Unreadable("is too complex to read in good time. Attach a part of it.") from None
    if not characters:
        raise failure or Unreadable("has no text, so it is probably scanned. Run it through OCR first.")
    blank = pages.count("")
    return Document(pages, True, f"no text on {blank:,} of them" if blank else "")


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except (LimitReachedError, MemoryError, RecursionError) as error:
        raise Unreadable(_TOO_COMPLEX) from error
    except Exception as error:  # pypdf meets a broken file with errors of every kind
        raise Unreadable(f"is a damaged PDF ({str(error)[:100]}). Save or download it again.") from error


@_explained()
def _open(content: bytes) -> _Reader:
    try:
        reader = _Reader(io.BytesIO(content))
    except (DependencyError, NotImplementedError) as error:  # pypdf's ciphers have no WebAssembly build
        raise Unreadable(_ENCRYPTED) from error
    if reader.is_encrypted:
        raise Unreadable(_ENCRYPTED)
    reader.deadline = time.monotonic() + GRACE_SECONDS
    count = len(reader.pages)
    if count > MAX_PAGES:
        raise Unreadable(f"is too large: it has {count:,} pages, and the limit is {MAX_PAGES:,}.")
    return reader


@_explained()
def _text_of(page: pypdf.PageObject) -> str:
    return "\n".join([page.extract_text(space_width=_SPACE_WIDTH), *_filled_in(page)]).translate(_TIDY).strip()


def _filled_in(page: pypdf.PageObject) -> Iterator[str]:
    """What was typed into a form is not a part of the page's own text."""
    for annotation in page.annotations or ():
        widget = annotation.get_object()
        if isinstance(widget, dict) and widget.get("/Subtype") == "/Widget":
            field = widget if "/T" in widget or "/Parent" not in widget else widget["/Parent"]
            if "/V" in field and isinstance(value := field["/V"], str) and value:
                yield f"{field.get('/TU') or field.get('/T', '')}: {value}"
