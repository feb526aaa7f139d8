"""How long jobs say where they are."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Literal


@dataclass(frozen=True)
class Progress:
    step: str
    done: int = 0
    total: int = 0  # 0 when it is unknown
    unit: Literal["steps", "bytes"] = "steps"


Report = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """The Report of callers that show nothing."""


def print_json_line(progress: Progress) -> None:
    """The Report of a subprocess, which its parent reads line by line."""
    print(json.dumps({"progress": asdict(progress)}), flush=True)
