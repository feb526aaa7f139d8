"""A change to files, as it is shown."""

import difflib
import itertools
from dataclasses import dataclass
from typing import Literal

_MAX_DIFF_LINES = 200
_MAX_LINE_CHARACTERS = 500
# difflib is quadratic, so it gets only this many lines from where two texts start to differ.
_MAX_COMPARED_LINES = 400
_CONTEXT = 3


@dataclass(frozen=True)
class FileChange:
    path: str
    kind: Literal["created", "changed", "deleted"]
    diff: str  # empty for a binary file


@dataclass(frozen=True)
class Change:
    id: str  # for `Workspace.undo`
    files: tuple[FileChange, ...]

    def __str__(self) -> str:
        return ", ".join(f"{file.kind} {file.path}" for file in self.files)


def as_text(content: bytes) -> str | None:
    try:
        return None if b"\0" in content else content.decode()
    except UnicodeDecodeError:
        return None


def describe_change(path: str, before: bytes | None, after: bytes | None) -> FileChange:
    old, new = as_text(before or b""), as_text(after or b"")
    diff = "" if old is None or new is None else _diff(old.splitlines(), new.splitlines())
    return FileChange(path, "created" if before is None else "deleted" if after is None else "changed", diff)


def _diff(old: list[str], new: list[str]) -> str:
    same = next((index for index, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
    start = max(same - _CONTEXT, 0)
    ending = sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, reversed(old[same:]), reversed(new[same:]))))
    old, new = (lines[start : len(lines) - max(ending - _CONTEXT, 0)] for lines in (old, new))
    matcher = difflib.SequenceMatcher(None, old[:_MAX_COMPARED_LINES], new[:_MAX_COMPARED_LINES], autojunk=False)
    lines = []
    for group in matcher.get_grouped_opcodes(_CONTEXT):
        lines.append(f"@@ line {start + group[0][3] + 1}")
        for tag, old_start, old_end, new_start, new_end in group:
            lines += [(" " if tag == "equal" else "-") + line for line in old[old_start:old_end]]
            lines += ["+" + line for line in new[new_start:new_end] if tag != "equal"]
    if len(lines) > _MAX_DIFF_LINES or max(len(old), len(new)) > _MAX_COMPARED_LINES:
        lines[_MAX_DIFF_LINES:] = ["@@ and more"]
    return "\n".join(line[:_MAX_LINE_CHARACTERS] for line in lines)
