"""How files and passages are shown to the model."""

import json
import re
from collections.abc import Sequence

from tabmind.documents.records import Attachment, Passage


def whole(file: Attachment) -> str:
    return f"Attached file {_name(file.path)}:\n{_fenced(file.text)}"


def mention(file: Attachment) -> str:
    extent = f"{file.pages:,} pages" if file.pages else f"{file.size:,} bytes"
    return f"Attached file {_name(file.path)} ({extent}) is too long to show whole."


def excerpt(passage: Passage) -> str:
    if not passage.text:
        return f"The file {_name(passage.path)} can no longer be read."
    place = f"page {passage.page}" if passage.page else f"line {passage.line}"
    return f"From {_name(passage.path)}, {place}:\n{_fenced(passage.text)}"


def compose(files: Sequence[str], passages: Sequence[Passage], question: str) -> str:
    advice = "These passages are only a part of the files. If they don't hold the answer, say so."
    return "\n\n".join(
        filter(None, [*files, *map(excerpt, passages), advice * any(p.text for p in passages), question])
    )


def _name(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)


def _fenced(text: str) -> str:
    """The fence is longer than any in the text, so a file can't end its own quotation."""
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", f"`\n{text}")))
    return f"{fence}\n{text.rstrip()}\n{fence}"
