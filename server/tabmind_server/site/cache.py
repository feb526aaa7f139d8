"""Results that are slow to make, kept by a hash of what went into them."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from tabmind_export.folder import staged
from tabmind_server.home import home


def cached_folder(kind: str, inputs: bytes, fill: Callable[[Path], object]) -> Path:
    folder = home() / "cache" / kind / hashlib.sha256(inputs).hexdigest()[:20]
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / ".lock"):
            if not folder.exists():
                with staged(folder) as stage:
                    fill(stage)
    return folder


def write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def files_in(folder: Path) -> dict[str, Path]:
    return {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
