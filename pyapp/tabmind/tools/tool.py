"""What the agent knows of a tool."""

import inspect
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from tabmind.tools.function import describe, to_text
from tabmind.workspace.changes import Change

Arguments = Mapping[str, Any]


@dataclass(frozen=True)
class Image:
    path: str
    media_type: str
    base64: str


@dataclass(frozen=True)
class Output:
    text: str  # the only part that the model reads
    failed: bool = False
    change: Change | None = None
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class Access:
    """The files that a call touches: one path, or with None any of them."""

    path: str | None
    writes: bool

    def conflicts_with(self, other: "Access") -> bool:
        overlap = self.path is None or other.path is None or self.path == other.path
        return overlap and (self.writes or other.writes)


@dataclass(frozen=True)
class Tool:
    definition: dict[str, Any]  # OpenAI-shaped
    run: Callable[[Arguments], Awaitable[Output]]
    access: Callable[[Arguments], Access | None] = lambda arguments: None
    needs_approval: bool = False
    seconds: float = 60

    @property
    def name(self) -> str:
        return str(self.definition["function"]["name"])

    @classmethod
    def of(cls, function: Callable[..., object], name: str | None = None, **options: Any) -> "Tool":
        """A typed function with a docstring, sync or async, as a tool."""

        async def run(arguments: Arguments) -> Output:
            result = function(**arguments)
            result = await result if inspect.isawaitable(result) else result
            return result if isinstance(result, Output) else Output(to_text(result))

        return cls(describe(function, name), run, **options)
