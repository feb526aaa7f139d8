"""The workspace's files as documents. What is slow to work out is kept beside the file, by its content's hash."""

import hashlib
import json
from dataclasses import asdict

from tabmind.documents.document import Document, Report, Unreadable
from tabmind.documents.reading import is_plain, read_document
from tabmind.documents.records import MAX_KEPT_CHARACTERS, Attachment
from tabmind.errors import TabmindError
from tabmind.workspace.workspace import Workspace


async def open_document(workspace: Workspace, path: str, report: Report = lambda text: None) -> tuple[str, Document]:
    """The file's hash and its text."""
    content = await workspace.read(path)
    sha256 = hashlib.sha256(content).hexdigest()
    is_kept, name = not is_plain(content), f"{sha256} text"
    if is_kept and (kept := await workspace.derived(path, name)):
        return sha256, Document(**json.loads(kept))
    try:
        document = await read_document(content, report)
    except Unreadable as error:
        raise TabmindError(f"{path} {error}") from error
    if is_kept:
        await workspace.keep_derived(path, name, json.dumps(asdict(document)).encode())
    return sha256, document


async def attach(workspace: Workspace, name: str, content: bytes, report: Report) -> Attachment:
    path = await workspace.add(name, content)
    try:
        sha256, document = await open_document(workspace, path, report)
    except TabmindError as error:
        raise TabmindError(f"{error} It is under Files, but not attached.") from error
    text = document.text
    if not text.strip():
        raise TabmindError(f"{path} is empty, so it is not attached.")
    kept = text if len(text) <= MAX_KEPT_CHARACTERS else ""
    return Attachment(path, sha256, len(content), len(document.pages) * document.paged, kept, document.note)
