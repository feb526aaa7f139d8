"""The tools that read and change the workspace. Their docstrings are prompt text, so they are short."""

from tabmind.documents.library import open_document
from tabmind.documents.reading import is_plain
from tabmind.errors import TabmindError
from tabmind.tools.tool import Access, Arguments, Output, Tool
from tabmind.workspace.changes import as_text
from tabmind.workspace.paths import clean_folder, clean_path, is_under
from tabmind.workspace.workspace import Workspace

_PAGE_CHARACTERS = 6_000
_MAX_MATCHES = 50
_MATCH_CHARACTERS = 160


class FileTools:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    async def read(self, path: str, start_line: int = 1) -> str:
        """Read a text file."""
        lines = _lines(await self._readable(path))
        first = max(start_line, 1) - 1
        if first >= len(lines):
            return f"(The file has {len(lines)} lines.)"
        end, size = first + 1, len(lines[first])
        while end < len(lines) and (size := size + len(lines[end]) + 1) <= _PAGE_CHARACTERS:
            end += 1
        more = [f"(Lines {first + 1}-{end} of {len(lines)}. Read on with start_line={end + 1}.)"] * (end < len(lines))
        return "\n".join([*lines[first:end], *more])

    async def write(self, path: str, content: str) -> Output:
        """Create or replace a text file."""
        change = await self._workspace.change({path: content.encode()})
        return Output(f"Wrote {clean_path(path)}.", change=change)

    async def edit(self, path: str, old: str, new: str) -> Output:
        """Replace text that occurs exactly once in a file."""
        if not is_plain(content := await self._workspace.read(path)):
            raise TabmindError(f"{path} is not plain text, so it can't be edited. Write a new file.")
        text = _text(path, content)
        if "\r\n" in text and "\r" not in old + new and (old.replace("\n", "\r\n") in text or old not in text):
            old, new = old.replace("\n", "\r\n"), new.replace("\n", "\r\n")  # `read` shows every line end as \n
        count = text.count(old) if old else 0
        if count == 0:
            raise TabmindError(f"That text is not in {path}. Read the file, and copy the text exactly.")
        if count > 1:
            raise TabmindError(f"That text is in {path} {count} times. Include more of what surrounds it.")
        change = await self._workspace.change({path: text.replace(old, new).encode()})
        return Output(f"Edited {clean_path(path)}.", change=change)

    async def list_files(self, path: str = "") -> str:
        """List the files in the workspace, or in one folder."""
        sizes = await self._under(path)
        return "\n".join(f"{name} ({size} bytes)" for name, size in sizes.items()) or "The workspace is empty."

    async def search(self, text: str, path: str = "") -> str:
        """Find the lines that contain some text, in any case."""
        wanted, matches, skipped = text.lower(), list[str](), []
        for name in await self._under(path):
            try:
                content = await self._readable(name)
            except TabmindError:
                skipped.append(name)
                continue
            for number, line in enumerate(_lines(content), 1):
                if (at := line.lower().find(wanted)) >= 0:
                    if len(matches) == _MAX_MATCHES:
                        return "\n".join([*matches, "(There are more. Narrow the search.)"])
                    start = max(at - _MATCH_CHARACTERS // 2, 0)
                    matches.append(f"{name}:{number}: {line[start : start + _MATCH_CHARACTERS]}")
        note = [f"(Not searched, as they have no readable text: {', '.join(skipped[:10])})"] * bool(skipped)
        return "\n".join([*(matches or ["No matches."]), *note])

    async def _readable(self, path: str) -> str:
        if is_plain(content := await self._workspace.read(path)):
            return _text(path, content)
        _, document = await open_document(self._workspace, path)
        return document.text

    async def _under(self, given: str) -> dict[str, int]:
        folder = clean_folder(given)
        sizes = {name: size for name, size in (await self._workspace.sizes()).items() if is_under(name, folder)}
        if folder and not sizes:
            raise TabmindError(f"There is no file or folder {given}.")
        return sizes


def _text(path: str, content: bytes) -> str:
    text = as_text(content)
    if text is None:
        raise TabmindError(f"{path} is binary, or text in an encoding other than UTF-8. Open it with python.")
    return text


def _lines(text: str) -> list[str]:
    # Not splitlines, which also breaks at form feeds and the like.
    return text.removeprefix("\ufeff").replace("\r\n", "\n").removesuffix("\n").split("\n") if text else []


def file_tools(workspace: Workspace) -> list[Tool]:
    def reads_one(arguments: Arguments) -> Access:
        return Access(clean_path(arguments["path"]), writes=False)

    def writes_one(arguments: Arguments) -> Access:
        return Access(clean_path(arguments["path"]), writes=True)

    def reads_all(arguments: Arguments) -> Access:
        return Access(None, writes=False)

    tools = FileTools(workspace)
    return [
        Tool.of(tools.read, access=reads_one),
        Tool.of(tools.write, access=writes_one),
        Tool.of(tools.edit, access=writes_one),
        Tool.of(tools.list_files, "list", access=reads_all),
        Tool.of(tools.search, access=reads_all),
    ]
