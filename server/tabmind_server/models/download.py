"""Downloads one file by HTTP range.

The file only ever grows, so that the mirror can send it on while it arrives. It counts as whole once its hash,
written beside it, stands.
"""

import time
from collections.abc import Callable
from pathlib import Path

import httpx
from filelock import FileLock

from tabmind.errors import TabmindError
from tabmind_export.folder import sha256_of
from tabmind_server.models.origins import UrlOrigin

RETRY_SECONDS = (0.5, 1, 2, 4)


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _seal(target: Path) -> Path:
    return target.with_name(f"{target.name}.sha256")


def checked_hash(target: Path, size: int) -> str | None:
    """The hash of a file that has arrived whole."""
    whole = size_of(_seal(target)) == 64 and target.exists() and size_of(target) == size
    return _seal(target).read_text(encoding="ascii") if whole else None


def download(
    origin: UrlOrigin, path: str, size: int, sha256: str | None, target: Path, on_progress: Callable[[int], None]
) -> str:
    """Make `target` whole and return its hash. Other threads and processes that want it wait for this one."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        found = checked_hash(target, size)
        if found is None:
            _seal(target).unlink(missing_ok=True)
            _fetch_with_retries(origin, path, size, target, on_progress)
            found = sha256_of(target)
        if sha256 not in {None, found} or size_of(target) != size:
            _seal(target).unlink(missing_ok=True)
            target.unlink()
            raise TabmindError(
                f"{path} from {origin.source} does not have its expected SHA-256, so it was thrown away. "
                "Try again. If the file has changed there, run “tabmind remove” on the model first."
            )
        if checked_hash(target, size) is None:
            _seal(target).write_text(found, encoding="ascii")
        return found


def _fetch_with_retries(
    origin: UrlOrigin, path: str, size: int, target: Path, on_progress: Callable[[int], None]
) -> None:
    target.touch()
    failures = 0
    while (before := size_of(target)) < size:
        try:
            _fetch_rest(origin, path, size, target, on_progress)
            failure = origin.unreachable(EOFError())
        except httpx.HTTPStatusError as error:
            failure = origin.refusal(status := error.response.status_code)
            if status != 429 and status < 500:
                raise failure from error
        except httpx.HTTPError as error:
            failure = origin.unreachable(error)
        if size_of(target) > before:
            failures = 0
        elif failures == len(RETRY_SECONDS):
            raise failure
        else:
            time.sleep(RETRY_SECONDS[failures])
            failures += 1


def _fetch_rest(origin: UrlOrigin, path: str, size: int, target: Path, on_progress: Callable[[int], None]) -> None:
    have = size_of(target)
    headers = {"Range": f"bytes={have}-"} if have else {}
    with origin.client() as client, client.stream("GET", origin.url(path), headers=headers) as response:
        response.raise_for_status()
        at = have if response.status_code == 206 else 0
        if at + int(response.headers.get("Content-Length", size - at)) > size or "text/html" in response.headers.get(
            "Content-Type", ""
        ):
            raise TabmindError(f"{origin.source} sent something other than {path}. Is a login page in the way?")
        with target.open("ab") as file:
            for chunk in response.iter_bytes():
                file.write(chunk[max(have - at, 0) : size - at])
                file.flush()
                at += len(chunk)
                on_progress(min(max(at, have), size))
                if at >= size:
                    return
