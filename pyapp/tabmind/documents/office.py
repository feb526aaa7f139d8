"""The XML parts of an Office file, read as streams and within limits."""

import asyncio
import io
import posixpath
import zipfile
from collections.abc import Callable, Mapping
from xml.parsers import expat

from tabmind.documents.document import Report, Unreadable

MAX_XML_BYTES = 50 * 10**6
MAX_DEPTH = 200
MAX_PARTS = 10_000
_CHUNK_BYTES = 2**17
_MAX_TAG_BYTES = 5 * 10**6

Attributes = Mapping[str, str]
# Hears the names of the open elements, innermost last.
OnStart = Callable[[list[str], Attributes], None]


class Package:
    def __init__(self, content: bytes, report: Report) -> None:
        if content.count(b"PK\x01\x02") > MAX_PARTS:
            raise Unreadable(f"is too complex: it holds over {MAX_PARTS:,} parts.")
        self._archive = zipfile.ZipFile(io.BytesIO(content))
        self._parts = {info.filename.replace("\\", "/").lower(): info for info in self._archive.infolist()}
        self._report = report
        self._unpacked = 0

    async def related(self, part: str = "") -> dict[str, list[str]]:
        """The parts that a part, or the package itself, refers to, by kind."""
        folder, name = posixpath.split(part)
        found: dict[str, dict[str, None]] = {}

        def start(names: list[str], attributes: Attributes) -> None:
            target = posixpath.normpath(posixpath.join("/", folder, attributes.get("Target", ""))).lstrip("/").lower()
            if target in self._parts:
                found.setdefault(posixpath.basename(attributes.get("Type", "")), {})[target] = None

        if (relations := posixpath.join(folder, "_rels", f"{name}.rels")) in self._parts:
            await self.parse(relations, start)
        return {kind: list(targets) for kind, targets in found.items()}

    async def parse(
        self,
        part: str,
        on_start: OnStart = lambda names, attributes: None,
        on_text: Callable[[list[str], str], None] = lambda names, text: None,
        on_end: Callable[[list[str]], None] = lambda names: None,
    ) -> None:
        """Names lose their prefixes, which differ between producers."""
        info, names = self._parts[part], list[str]()
        self._unpacked += info.file_size  # zipfile never gives more than this, if the file is deflated
        if self._unpacked > MAX_XML_BYTES or info.compress_type not in {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
            raise Unreadable(f"is too large: its text may unpack to over {MAX_XML_BYTES // 10**6} MB.")

        def start(name: str, attributes: Attributes) -> None:
            names.append(name.rpartition(":")[2])
            if len(names) > MAX_DEPTH:
                raise Unreadable(f"is too complex: it is nested over {MAX_DEPTH} deep.")
            on_start(names, {key.rpartition(":")[2]: value for key, value in attributes.items()})

        def end(name: str) -> None:
            on_end(names)
            names.pop()

        parser = expat.ParserCreate(intern=None)
        parser.buffer_text = True
        parser.StartElementHandler, parser.EndElementHandler = start, end
        parser.CharacterDataHandler = lambda text: on_text(names, text)
        parser.StartDoctypeDeclHandler = _refuse_doctype
        with self._archive.open(info) as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                parser.Parse(chunk)
                if stream.tell() - parser.CurrentByteIndex > _MAX_TAG_BYTES:
                    raise Unreadable("is too complex: one of its XML tags is over 5 MB.")
                if len(chunk) == _CHUNK_BYTES:
                    self._report(f"{stream.tell() / info.file_size:.0%}")
                    await asyncio.sleep(0)
        parser.Parse(b"", True)


def _refuse_doctype(*declaration: object) -> None:
    raise Unreadable("declares XML entities, which a DOCX file may not do. Save it again from a word processor.")
