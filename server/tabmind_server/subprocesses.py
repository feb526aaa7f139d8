"""Running a long job in a subprocess that reports in JSON lines, and can be stopped with all that it started."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from tabmind.errors import TabmindError
from tabmind_export.progress import Progress, Report


def kill_tree(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        for process in [parent, *parent.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def run_reporting(
    command: Sequence[str | Path],
    report: Report,
    *,
    env: dict[str, str] | None = None,
    on_start: Callable[[int], None] = lambda pid: None,
) -> Any:
    """Pass on the command's progress lines, and return what its result line holds."""
    last: dict[str, Any] = {}
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as log:
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, env=env
        ) as process:
            try:
                on_start(process.pid)
                for line in process.stdout or ():
                    if line.startswith(b'{"'):  # libraries print, too
                        last = json.loads(line)
                        if "progress" in last:
                            report(Progress(**last["progress"]))
            except BaseException:
                kill_tree(process.pid)
                raise
        if "result" in last:
            return last["result"]
        log.seek(0)
        details = "\n".join(log.read().strip().splitlines()[-5:]) or "It may have run out of memory."
    raise TabmindError(last.get("error") or f"The job ended with status {process.returncode}. {details}")


def module_command(module: str, *arguments: str | Path, python: str | Path = sys.executable) -> list[str | Path]:
    # -P keeps the working folder off the import path: it may be a model from a stranger.
    return [python, "-P", "-m", module, *arguments]
