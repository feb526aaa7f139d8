"""Keeping languages off WebAssembly's small stack, whose overflow ends Pyodide before Python can raise an error."""

from collections.abc import Callable
from threading import Lock
from typing import Any, TypeVar

from tabmind.errors import TabmindError

MAX_LEVELS = 100

_Result = TypeVar("_Result")

_levels: list[None] = []
_remains: list[object] = []
_freeing = Lock()


def nested(work: Callable[..., _Result], *arguments: int) -> _Result:
    if len(_levels) >= MAX_LEVELS:
        raise TabmindError(
            f"The constraint goes more than {MAX_LEVELS} levels deep for one character. "
            "Nest it less, make it less ambiguous, and write a run of optional parts as a repetition."
        )
    _levels.append(None)
    try:
        return work(*arguments)
    finally:
        _levels.pop()


def release(attributes: dict[str, Any]) -> None:
    """Free what a dying object holds in a loop, as thousands of states may each hold the next."""
    _remains.append(attributes.copy())
    attributes.clear()
    if _freeing.acquire(blocking=False):
        while _remains:
            _remains.pop()
        _freeing.release()
