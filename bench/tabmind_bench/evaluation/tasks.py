"""What a task is, and whether it was done."""

import csv
import json
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tabmind.errors import TabmindError

BUILT_IN = Path(__file__).with_name("tasks.toml")


@dataclass(frozen=True)
class Task:
    name: str
    prompt: str
    files: dict[str, str] = field(default_factory=dict)
    answer: str | None = None  # must stand in the final reply as a word or number of its own
    writes: dict[str, str] = field(default_factory=dict)
    deletes: list[str] = field(default_factory=list)
    solution: str = ""  # Python that does the task, which shows that the checks can be met

    def fault(self, reply: str, files: Mapping[str, str]) -> str | None:
        """Why the task is not done. New files beyond those asked for are allowed."""
        if self.answer is not None and not _states(reply, self.answer):
            return f"the reply does not say {self.answer}"
        for path, expected in (self.files | self.writes).items():
            if path in self.deletes:
                if path in files:
                    return f"{path} still exists"
            elif path not in files:
                return f"{path} is missing"
            elif _meaning(path, files[path]) != _meaning(path, expected):
                return f"{path} has the wrong content"
        return None


def load_tasks(path: Path | None = None, only: Collection[str] = ()) -> list[Task]:
    path = path or BUILT_IN
    try:
        tasks = [Task(name, **table) for name, table in tomllib.loads(path.read_text(encoding="utf-8-sig")).items()]
    except (ValueError, TypeError) as error:
        raise TabmindError(f"{path} is not a file of tasks: {error}") from error
    if unchecked := [task.name for task in tasks if task.answer is None and not task.writes and not task.deletes]:
        raise TabmindError(f"{path}: {unchecked[0]} checks nothing. Give it an answer, writes or deletes.")
    if unknown := set(only) - {task.name for task in tasks}:
        raise TabmindError(f"There is no task {min(unknown)}. The tasks are: {', '.join(task.name for task in tasks)}.")
    return [task for task in tasks if task.name in only or not only]


def _states(reply: str, answer: str) -> bool:
    plain = re.sub(r"(?<=\d),(?=\d{3}\b)", "", reply)
    zeros = "" if not re.fullmatch(r"[\d.]+", answer) else "0*" if "." in answer else r"(\.0+)?"
    return bool(re.search(rf"(?<![\w.]){re.escape(answer)}{zeros}(?!\w|\.\d)", plain, re.IGNORECASE))


def _meaning(path: str, text: str) -> object:
    lines = [line.rstrip() for line in text.rstrip().splitlines()]
    try:
        return (
            json.loads(text) if path.endswith(".json") else list(csv.reader(lines)) if path.endswith(".csv") else lines
        )
    except (ValueError, csv.Error):
        return text
