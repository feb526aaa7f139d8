"""From a file's bytes to its text. The kind of file is told by its content, not its name."""

import sys

from tabmind.documents.document import MAX_BYTES, Document, Report, Unreadable, check_length
from tabmind.workspace.changes import as_text

_PDF = b"%PDF-"
_ZIP = b"PK\x03\x04"
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"


def is_plain(content: bytes) -> bool:
    """Whether the file is its own text, if it has any."""
    is_late_pdf = _PDF in content[:1024] and content[-1024:].rstrip(b"\0\r\n ").endswith(b"%%EOF")  # viewers allow it
    return not (content.startswith((_PDF, _ZIP, _COMPOUND_FILE)) or is_late_pdf)


async def read_document(content: bytes, report: Report) -> Document:
    if len(content) > MAX_BYTES:
        raise Unreadable(f"is too large: the limit is {MAX_BYTES // 10**6} MB. Attach a part of it.")
    if is_plain(content):
        return _read_plain(content)
    if content.startswith(_COMPOUND_FILE):
        raise Unreadable("is encrypted, or in an old Office format. Save it as DOCX or PDF, without a password.")
    if content.startswith(_ZIP):
        from tabmind.documents.docx import read_docx

        return await read_docx(content, report)
    if sys.platform == "emscripten":
        from tabmind.browser.files import add_pdf_library

        await add_pdf_library()
    from tabmind.documents.pdf import read_pdf

    return await read_pdf(content, report)


def _read_plain(content: bytes) -> Document:
    text = as_text(content)
    if text is None:
        raise Unreadable("is binary, or text in an encoding other than UTF-8. Save it as UTF-8 text, PDF or DOCX.")
    check_length(len(text))
    return Document([text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")])
