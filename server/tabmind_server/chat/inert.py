"""Text that a terminal shows and does not obey."""

import re

_ESCAPES = re.compile("[\x1b\x80-\x9f]")  # all that can start an escape sequence
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def _spelled(match: re.Match[str]) -> str:
    return f"\\u{ord(match[0]):04x}"  # inside a JSON string, it still means the character


def for_pipe(text: str) -> str:
    """A pipe may well end in a terminal."""
    return _ESCAPES.sub(_spelled, text)


def for_terminal(text: str) -> str:
    return _CONTROLS.sub(_spelled, text.replace("\r", ""))
