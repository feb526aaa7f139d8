"""Tools that the user wrote: the public functions of one source text."""

import asyncio
import inspect
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from types import ModuleType

from tabmind.errors import TabmindError
from tabmind.sandbox.notebook import execute
from tabmind.tools.function import describe, to_text

MODULE = "user_tools"


def print_descriptions(source: str) -> None:
    with _silence():
        descriptions = [describe(function, name) for name, function in _functions(source).items()]
    sys.stdout.write(json.dumps(descriptions))


def print_result(source: str, name: str, arguments: dict[str, object]) -> None:
    with _silence():
        functions = _functions(source)
        if name not in functions:
            raise TabmindError(f"The source defines no tool named {name}.")
        result = functions[name](**arguments)
        text = to_text(asyncio.run(result) if inspect.iscoroutine(result) else result)
    sys.stdout.write(text)


def _functions(source: str) -> dict[str, Callable[..., object]]:
    module = ModuleType(MODULE)
    execute(source, module)
    return {
        name: value
        for name, value in vars(module).items()
        if not name.startswith("_") and inspect.isfunction(inspect.unwrap(value)) and value.__module__ == MODULE
    }


@contextmanager
def _silence() -> Iterator[None]:
    """The output is the result alone."""
    with Path(os.devnull).open("w", encoding="utf-8") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
        yield
