"""Small PDF and DOCX files, written out by the tests."""

import io
import zipfile

import pypdf
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

FILLER = (
    "The committee met on a weekday and went through the usual points of order without reaching a view. " * 5
).strip()


def drawing(text):
    return f"BT /F 9 Tf 40 700 Td ({text}) Tj ET".encode() if text else b""


def pdf(*pages, password=None, algorithm="AES-256"):
    """A page is its text, or as bytes its drawing."""
    writer = pypdf.PdfWriter()
    font = _names(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    streams = {}
    for content in pages:
        if content not in streams:
            stream = DecodedStreamObject()
            stream.set_data(content if isinstance(content, bytes) else drawing(content))
            streams[content] = writer._add_object(stream.flate_encode())
        page = writer.add_blank_page(600, 800)
        page.update(_names(Resources=_names(Font=_names(F=font)), Contents=streams[content]))
    if password is not None:
        writer.encrypt(password, "owner", algorithm=algorithm)
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


def _names(**entries):
    return DictionaryObject(
        {
            NameObject(f"/{key}"): NameObject(value) if isinstance(value, str) else value
            for key, value in entries.items()
        }
    )


def paragraph(text, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"


def docx(body, *, prolog="", pages=1, **parts):
    def part(content):
        return f'<w:document xmlns:w="urn:w">{content}</w:document>'

    def relations(targets):
        listed = "".join(f'<Relationship Type="urn:r/{kind}" Target="{path}"/>' for kind, path in targets.items())
        return f"<Relationships>{listed}</Relationships>"

    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        top = {"officeDocument": "/word/document2.xml", "extended-properties": "docProps/app.xml"}
        archive.writestr("_rels/.rels", relations(top))
        archive.writestr("docProps/app.xml", f"<Properties><Pages>{pages}</Pages></Properties>")
        archive.writestr("word/document2.xml", prolog + part(body))
        archive.writestr("word/_rels/document2.xml.rels", relations({name: f"{name}.xml" for name in parts}))
        for name, content in parts.items():
            archive.writestr(f"word/{name}.xml", part(content))
    return buffer.getvalue()


def report(**facts):
    """Forty dull pages, with `p7="..."` on page 7. Too long to be kept in a message."""
    return pdf(*(facts.get(f"p{page}") or f"{FILLER} {FILLER[:200]} Item {page}." for page in range(1, 41)))
