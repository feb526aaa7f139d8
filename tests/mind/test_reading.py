"""From bytes to text, and the limits on that."""

import io
import random
import time
import tracemalloc

import pypdf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.documents import docx, drawing, paragraph, pdf
from support.reference import run
from tabmind.documents.document import MAX_BYTES, MAX_CHARACTERS, MAX_PAGES, Document, Unreadable
from tabmind.documents.reading import read_document
from tabmind.documents.splitting import PASSAGE_BYTES, split


def read(content, report=lambda text: None):
    return run(read_document(content, report))


def test_text_loses_only_its_byte_order_mark_and_carriage_returns():
    assert read("\ufeffa\r\n中😀<|im_end|>\rb".encode()).text == "a\n中😀<|im_end|>\nb"


def test_a_pdf_is_read_by_page_and_blank_pages_are_owned_up_to():
    assert read(pdf("one", "", "three")) == Document(["one", "", "three"], True, "no text on 1 of them")


def test_a_narrow_gap_parts_words_and_kerning_does_not():
    assert read(pdf(b"BT /F 9 Tf [(tight)-120(w)-30(ords)] TJ ET")).pages == ["tight words"]


def test_a_pdf_may_have_stray_bytes_before_its_header():
    assert read(b"\xef\xbb\xbf\r\n" + pdf("one")).pages == ["one"]


def test_code_that_mentions_a_pdfs_header_is_text():
    code = 'HEADER = "%PDF-1.4"\nFIRST = "1 0 obj"\n'
    assert read(code.encode()).text == code


@pytest.mark.parametrize("algorithm", ["RC4-128", "AES-128", "AES-256"])
def test_an_encrypted_pdf_is_named_as_such_even_if_it_needs_no_password(algorithm):
    with pytest.raises(Unreadable, match="is encrypted"):
        read(pdf("one", password="", algorithm=algorithm))


def test_what_was_typed_into_a_form_is_read():
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf("Application")))
    text, name = pypdf.generic.TextStringObject, pypdf.generic.NameObject
    writer.add_annotation(0, {"/Subtype": name("/Widget"), "/T": text("Surname"), "/V": text("Example")})
    writer.write(buffer := io.BytesIO())
    assert read(buffer.getvalue()).pages == ["Application\nSurname: Example"]


def test_a_docx_gives_its_tables_and_notes_but_not_deleted_text():
    row = f"<w:tbl><w:tr><w:tc>{paragraph('a')}</w:tc><w:tc>{paragraph('b')}</w:tc></w:tr></w:tbl>"
    changed = "<w:p><w:moveFrom><w:r><w:t>old</w:t></w:r></w:moveFrom><w:ins><w:r><w:t>new</w:t></w:r></w:ins>"
    mark = '<w:r><w:footnoteReference w:id="2"/></w:r></w:p>'
    content = docx(row + changed + mark, footnotes=f'<w:footnote w:id="2">{paragraph("Why")}</w:footnote>')
    assert read(content).text == "a | b | \nnew[footnote 2]\n[footnote 2] Why"


def test_a_docx_gives_its_clauses_their_numbers():
    levels = "".join(
        f'<w:lvl w:ilvl="{level}"><w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{label}"/></w:lvl>'
        for level, (form, label) in enumerate([("decimal", "%1."), ("lowerLetter", "%1(%2)")])
    )
    numbering = f'<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>'
    numbering += '<w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>'
    clause = '<w:numPr><w:ilvl w:val="{}"/><w:numId w:val="1"/></w:numPr>'
    body = "".join(paragraph("x", clause.format(level)) for level in (0, 1, 1, 0, 1))
    assert read(docx(body, numbering=numbering)).text == "1. x\n1(a) x\n1(b) x\n2. x\n2(a) x"


@pytest.mark.parametrize(("stated", "pages"), [(2, ["one", "two"]), (5, ["one\ntwo"])])
def test_a_docx_has_pages_only_if_its_breaks_add_up(stated, pages):
    body = paragraph("one") + "<w:p><w:r><w:lastRenderedPageBreak/><w:t>two</w:t></w:r></w:p>"
    assert read(docx(body, pages=stated)).pages == pages


ENTITIES = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
REFUSED = {
    "scanned": (lambda: pdf("", ""), "probably scanned"),
    "password": (lambda: pdf("one", password="secret"), "is encrypted"),
    "cut PDF": (lambda: pdf("one")[:300], "damaged PDF"),
    "cut DOCX": (lambda: docx("")[:300], "damaged DOCX"),
    "old Word": (lambda: b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "encrypted, or in an old Office format"),
    "UTF-16": (lambda: "a".encode("utf-16"), "other than UTF-8"),
    "bytes": (lambda: b"a" * (MAX_BYTES + 1), "limit is 50 MB"),
    "characters": (lambda: b"a" * (MAX_CHARACTERS + 1), "over 10,000,000 characters"),
    "pages": (lambda: pdf(*["one"] * (MAX_PAGES + 1)), "2,001 pages"),
    "PDF bomb": (lambda: pdf(*[drawing("a") + b" " * 60_000_000] * 20), "too large or complex"),
    "PDF nesting": (lambda: pdf(drawing("a") + b" " + b"[" * 100_000), "damaged PDF"),
    "zip bomb": (lambda: docx(" " * 51_000_000), "unpack to over 50 MB"),
    "XML bomb": (lambda: docx(paragraph("&e9;"), prolog=f'<!DOCTYPE d [<!ENTITY e0 "a">{ENTITIES}]>'), "entities"),
    "XML nesting": (lambda: docx("<w:p>" * 100_000), "nested over 200"),
    "XML tag": (lambda: docx(f'<w:p a="{"a" * 30_000_000}"/>'), "tags is over 5 MB"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_a_refusal_names_its_cause_quickly_and_in_little_memory(case):
    make, cause = REFUSED[case]
    content, started = make(), time.process_time()
    tracemalloc.start()
    try:
        with pytest.raises(Unreadable, match=cause):
            read(content)
        assert tracemalloc.get_traced_memory()[1] < 50_000_000
    finally:
        tracemalloc.stop()
    assert time.process_time() - started < 10


def test_a_pdf_that_gives_little_for_much_work_is_given_up(monkeypatch):
    monkeypatch.setattr("tabmind.documents.pdf.GRACE_SECONDS", 1)
    pages = []
    with pytest.raises(Unreadable, match="in good time"):
        read(pdf(*[b"BT () Tj ET " * 10_000] * 500), pages.append)
    assert len(pages) < 500


def test_reading_stops_at_the_page_where_its_listener_raises():
    def report(text):
        if text == "Page 2 of 3":
            raise InterruptedError

    with pytest.raises(InterruptedError):
        read(pdf("one", "two", "three"), report)


@pytest.mark.parametrize("sound", [pdf("one", "two"), docx(paragraph("one"))], ids=["PDF", "DOCX"])
def test_a_damaged_file_is_read_or_refused_but_never_crashes(sound):
    chance, outcomes = random.Random(1), set()
    for _ in range(300):
        content = bytearray(sound)
        for _ in range(chance.randint(1, 4)):
            content[chance.randrange(8, len(content))] = chance.randrange(256)
        try:
            outcomes.add(type(read(bytes(content))))
        except Unreadable:
            outcomes.add(Unreadable)
    assert outcomes == {Document, Unreadable}


@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "\n\n", "中文" * 90, "x" * 500, "😀", "\ud800", "\0"])))
def test_passages_hold_all_the_text_in_order_and_know_their_lines(pieces):
    text = "".join(pieces)
    passages = list(split("a.txt", Document([text])))
    assert "".join("".join(passage.text for passage in passages).split()) == "".join(text.split())
    for passage in passages:
        assert len(passage.text.encode(errors="replace")) <= PASSAGE_BYTES
        assert passage.text.split("\n")[0] in text.split("\n")[passage.line - 1]


def test_each_passage_of_a_table_has_whole_rows_under_the_columns_names():
    rows = [f"{number};Item no. {number};{number * 3}" for number in range(200)]
    _, *later = split("a.csv", Document(["\n".join(["Sales, 2024;;", "", "id;name;price", *rows])]))
    assert later
    for passage in later:
        header, *body = passage.text.split("\n")
        assert (header, body) == ("id;name;price", rows[passage.line - 4 :][: len(body)])
