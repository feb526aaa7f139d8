"""Paths inside the workspace."""

import posixpath
import re
import unicodedata

from tabmind.errors import TabmindError

MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 255


def clean_folder(given: str) -> str:
    """A relative POSIX path, which is empty for the workspace itself."""
    if re.search(r"[\x00-\x1f\ud800-\udfff]", given):
        raise TabmindError(f"{given[:80]!r} is not a valid path: it holds a control character.")
    # macOS hands over decomposed names, which look the same and compare unequal.
    path = posixpath.normpath(unicodedata.normalize("NFC", given).replace("\\", "/"))
    if len(path.encode()) > MAX_PATH_BYTES or any(len(name.encode()) > MAX_NAME_BYTES for name in path.split("/")):
        raise TabmindError(f"That path is too long. The limit is {MAX_PATH_BYTES} bytes, and {MAX_NAME_BYTES} a name.")
    path = re.sub(r"^/workspace(/|$)|^[./]$", "", path)
    if re.match(r"/|\.\.(/|$)|[A-Za-z]:/", path):
        raise TabmindError(f"{given} is outside the workspace. Use a relative path, such as notes/todo.txt.")
    return path


def clean_path(given: str) -> str:
    if path := clean_folder(given):
        return path
    raise TabmindError("Name a file, such as notes/todo.txt.")


def is_under(path: str, folder: str) -> bool:
    return not folder or path == folder or path.startswith(f"{folder}/")
