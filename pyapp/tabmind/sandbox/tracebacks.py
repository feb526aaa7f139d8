"""Tells an exception briefly, by the frames of the user's own code."""

import sys
import traceback

from tabmind.errors import TabmindError
from tabmind.sandbox.notebook import FILENAME
from tabmind.sandbox.user_tools import MODULE

_FRAMES = 6
_CHARACTERS = 4000
_PACKAGES = "The sandbox has the standard library, numpy, pandas and matplotlib. It has no network and no JavaScript."


def explain(error: BaseException, workspace: str, megabytes: int) -> str | None:
    """None for an exit that means success."""
    if isinstance(error, SystemExit) and error.code in (None, 0):
        return None
    if isinstance(error, TabmindError):
        return str(error)[:_CHARACTERS]
    if isinstance(error, MemoryError):
        _make_room(error)
        error.add_note(f"Python's memory is limited to {megabytes} MB.")
    if isinstance(error, ModuleNotFoundError) and str(error).startswith("No module"):
        error.__notes__ = [_PACKAGES]  # in place of Pyodide's advice to install it
    own = (FILENAME, f"{workspace}/")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(own)]
    heading = ["Traceback (most recent call last):\n"] if frames else []
    stack = traceback.format_list(
        [(frame.filename, frame.lineno or 0, frame.name, frame.line) for frame in frames[-_FRAMES:]]
    )
    message = "".join(traceback.format_exception_only(error))
    return ("".join(heading + stack)[-_CHARACTERS // 2 :] + message)[:_CHARACTERS].rstrip()


def _make_room(error: BaseException) -> None:
    traceback.clear_frames(error.__traceback__)
    for name in ("__main__", MODULE):
        if name in sys.modules:
            vars(sys.modules[name]).clear()
