"""The entry points that `web/sandbox/inside/python.js` calls."""

import asyncio
import gc
import importlib
import inspect
import io
import json
import os
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from tabmind.sandbox import figures, notebook, user_tools
from tabmind.sandbox.event_loop import use_plain_event_loop
from tabmind.sandbox.packages import PackageFinder
from tabmind.sandbox.tracebacks import explain

_FILES = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


def preload(*modules: str) -> None:
    """Import packages before the clock starts."""
    importlib.invalidate_caches()
    for module in modules:
        with suppress(Exception):  # the code's own import will tell
            importlib.import_module(module)


def leave_javascript() -> None:
    """Undo what Pyodide built on JavaScript, while that can still be reached."""
    use_plain_event_loop()
    asyncio.run = inspect.unwrap(asyncio.run)
    time.sleep = inspect.unwrap(time.sleep)
    sys.meta_path[:] = [finder for finder in sys.meta_path if type(finder).__name__ != "JsFinder"]
    for name in [name for name in sys.modules if name.partition(".")[0] in {"js", "pyodide_js"}]:
        del sys.modules[name]
    gc.collect()
    gc.freeze()  # freeing a proxy later would call JavaScript


def run(order_path: str, ending_path: str) -> None:
    order = json.loads(Path(order_path).read_bytes())
    ending = os.open(ending_path, os.O_WRONLY)

    def end(**fields: str | None) -> None:
        os.pwrite(ending, json.dumps(fields).encode(), 0)

    def start_again_with(module: str) -> None:
        end(error=f"{module} is not installed.", needs=module)
        os._exit(0)  # not an exception, which the code could catch

    os.chdir(order["workspace"])
    sys.meta_path.append(PackageFinder(order["absent"], start_again_with))
    error = None
    try:
        _perform(order["job"], Path(order["workspace"]))
    except BaseException as raised:
        error = explain(raised, order["workspace"], order["megabytes"])
    _flush_open_files()
    end(error=error)


def _perform(job: dict[str, Any], workspace: Path) -> None:
    with figures.saved_in(workspace):
        if job["kind"] == "python":
            notebook.run_cell(job["code"])
        elif job["kind"] == "describe_tools":
            user_tools.print_descriptions(job["source"])
        else:
            user_tools.print_result(job["source"], job["name"], job["arguments"])


def _flush_open_files() -> None:
    """Python never shuts down here, and code often leaves a file open."""
    files: list[Any] = [candidate for candidate in gc.get_objects() if issubclass(type(candidate), _FILES)]
    files += [sys.__stdout__, sys.__stderr__]  # frozen, so not listed
    for file in files:
        with suppress(OSError, ValueError):
            file.flush()
