"""The tools that run code in the sandbox: `python`, `bash`, and those that the user wrote."""

import base64
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from tabmind.errors import TabmindError
from tabmind.protocol.arguments import read_json
from tabmind.tools.tool import Access, Arguments, Image, Output, Tool
from tabmind.workspace.workspace import Workspace

_IMAGE_TYPES = {".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif"}
_IMAGE_TYPES |= {".webp": "image/webp", ".svg": "image/svg+xml"}
_MAX_IMAGES = 8
_MAX_IMAGE_BYTES = 5 * 10**6
# The sandbox limits the code's own time. This also covers its start, and packages on a slow line.
_SECONDS = 600


@dataclass(frozen=True)
class Ran:
    output: str
    error: str | None
    files: Mapping[str, bytes | None]  # what the code wrote, and with None what it deleted


# Runs a job of web/sandbox/sandbox.js on a copy of the workspace.
Sandbox = Callable[[dict[str, Any]], Awaitable[Ran]]


def _any_file(arguments: Arguments) -> Access:
    return Access(None, writes=True)


class CodeTools:
    def __init__(self, sandbox: Sandbox, workspace: Workspace) -> None:
        self._sandbox = sandbox
        self._workspace = workspace

    async def python(self, code: str) -> Output:
        """Run Python in the workspace, with numpy, pandas and matplotlib and no network. Variables are not kept."""
        return await self._run({"kind": "python", "code": code})

    async def bash(self, command: str) -> Output:
        """Run a shell command in the workspace, with the usual text tools and no network."""
        return await self._run({"kind": "bash", "command": command})

    def built_in(self) -> list[Tool]:
        return [Tool.of(function, access=_any_file, seconds=_SECONDS) for function in (self.python, self.bash)]

    async def written_by_user(self, source: str) -> list[Tool]:
        """Each public function of `source`. It is run in the sandbox, even to be described."""
        ran = await self._sandbox({"kind": "describe_tools", "source": source})
        if ran.error:
            raise TabmindError(ran.error)

        async def call(name: str, arguments: Arguments) -> Output:
            return await self._run({"kind": "call_tool", "source": source, "name": name, "arguments": arguments})

        return [
            Tool(definition, partial(call, definition["function"]["name"]), _any_file, seconds=_SECONDS)
            for definition in read_json(ran.output)
        ]

    async def _run(self, job: dict[str, Any]) -> Output:
        ran = await self._sandbox(job)
        lines = [ran.output.rstrip("\n"), ran.error or ""]
        try:
            change = await self._workspace.change(ran.files)
        except TabmindError as error:
            return Output("\n".join(filter(None, [*lines, f"Its files were not saved. {error}"])), failed=True)
        lines.append(f"(Files: {change})" if change.files else "")
        images = [
            Image(path, media_type, base64.b64encode(content).decode())
            for path, content in ran.files.items()
            if (media_type := _IMAGE_TYPES.get(PurePosixPath(path).suffix.lower()))
            and content
            and len(content) <= _MAX_IMAGE_BYTES
        ]
        return Output(
            "\n".join(filter(None, lines)) or "(No output.)", bool(ran.error), change, tuple(images[:_MAX_IMAGES])
        )
