"""Downloads one file by HTTP range.

A file whose hash is known only ever grows, so that the mirror can send it on while it arrives. It counts as whole once
its hash, written beside it, stands and is no older than the file.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx
from filelock import FileLock

from tabmind.errors import TabmindError
from tabmind_export.folder import sha256_of
from tabmind_server.models.origins import UrlOrigin
from tabmind_server.models.retrying import Passing, retrying

_IF_CHANGED = "If the file has changed there, run “tabmind remove” on the model first."


class Damaged(TabmindError):
    pass


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0


def _seal(target: Path) -> Path:
    return target.with_name(f"{target.name}.sha256")


def unseal(target: Path) -> None:
    """The next `download` hashes the file again."""
    _seal(target).unlink(missing_ok=True)


def checked_hash(target: Path, size: int) -> str | None:
    """The hash of a file that has arrived whole."""
    try:
        status, found = target.stat(), _seal(target).read_text(encoding="ascii", errors="replace")
        untouched = status.st_size == size and status.st_mtime_ns <= _seal(target).stat().st_mtime_ns
    except FileNotFoundError:
        return None
    return found if untouched and len(found) == 64 else None


def download(
    origin: UrlOrigin, path: str, size: int, sha256: str | None, target: Path, on_progress: Callable[[int], None]
) -> str:
    """Make `target` whole and return its hash. Other threads and processes that want it wait for this one."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        found = checked_hash(target, size)
        if found and sha256 in {None, found}:
            return found
        unseal(target)
        # A file that was whole needs no source. Without a hash, though, nothing shows that it is still right.
        found = sha256_of(target) if sha256 and size_of(target) == size and target.exists() else None
        if found is None or found != sha256:
            if size_of(target) >= size:
                target.unlink(missing_ok=True)
            _Transfer(origin, path, size, target, on_progress, has_hash=sha256 is not None).finish()
            found = sha256_of(target)
        if sha256 not in {None, found}:
            target.unlink()
            raise Damaged(
                f"{path} from {origin.source} does not have its expected SHA-256, so it was thrown away. "
                f"Try again. {_IF_CHANGED}"
            )
        _seal(target).write_text(found, encoding="ascii")
        return found


@dataclass
class _Transfer:
    origin: UrlOrigin
    path: str
    size: int
    target: Path
    on_progress: Callable[[int], None]
    has_hash: bool

    def finish(self) -> None:
        try:
            self.target.touch()
            retrying(self._fetch_rest, lambda: size_of(self.target))
        except OSError as error:
            raise TabmindError(
                f"Could not store {self.path}: {error.strerror}. Free some space and try again."
            ) from error

    def _fetch_rest(self) -> None:
        have = size_of(self.target)
        if have == self.size:
            return
        headers = {"Range": f"bytes={have}-"} if have else {}
        try:
            with (
                self.origin.client() as client,
                client.stream("GET", self.origin.url(self.path), headers=headers) as got,
            ):
                at = self._start_of(got, have)
                if not self._is_same_version(got) and have:
                    os.truncate(self.target, 0)
                    raise Passing(f"{self.path} keeps changing at {self.origin.source}, or can't be resumed there.")
                with self.target.open("ab") as file:
                    for chunk in got.iter_bytes():
                        file.write(chunk[max(have - at, 0) : self.size - at])
                        file.flush()
                        at += len(chunk)
                        self.on_progress(min(max(at, have), self.size))
                        if at >= self.size:
                            os.fsync(
                                file.fileno()
                            )  # or a power cut could leave a seal on bytes that were never written
                            return
        except httpx.HTTPError as error:
            raise Passing(self.origin.unreachable(error)) from error
        raise Passing(self.origin.unreachable(EOFError()))

    def _start_of(self, response: httpx.Response, have: int) -> int:
        """Where in the file the response begins. A server may ignore Range, or start earlier than it was asked to."""
        status, headers, source = response.status_code, response.headers, self.origin.source
        if not response.is_success and status != 416:
            raise self.origin.failure(status, headers)
        span = re.fullmatch(r"bytes (\d+)-\d+/(\d+|\*)", headers.get("Content-Range", "")) if status == 206 else None
        start, total = (int(span[1]), span[2]) if span else (0, headers.get("Content-Length", "*"))
        is_right_size = total == str(self.size) and status != 416
        if start > have or (status != 416 and "html" in headers.get("Content-Type", "") and not is_right_size):
            raise TabmindError(f"{source} sent something other than {self.path}. Is a login page in the way?")
        if not is_right_size and (total != "*" or status == 416):
            raise TabmindError(f"{self.path} at {source} no longer has its listed size. {_IF_CHANGED}")
        return start

    def _is_same_version(self, response: httpx.Response) -> bool:
        """With no hash to check, the halves of two versions would pass for a file."""
        if self.has_hash:
            return True
        note = self.target.with_name(f"{self.target.name}.version")
        version = (response.headers.get("ETag") or response.headers.get("Last-Modified", "")).encode()
        same = bool(version) and note.exists() and note.read_bytes() == version
        note.write_bytes(version)
        return same
