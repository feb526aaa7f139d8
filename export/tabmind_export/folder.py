"""Writing a model folder so that it is either whole or absent."""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tabmind.errors import TabmindError
from tabmind.manifest import MANIFEST, Manifest, ModelFile


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe(folder: Path, path: str) -> ModelFile:
    return ModelFile(path, (folder / path).stat().st_size, sha256_of(folder / path))


def read_manifest(folder: Path) -> Manifest:
    return Manifest.from_json((folder / MANIFEST).read_bytes())


def write_manifest(folder: Path, manifest: Manifest) -> None:
    (folder / MANIFEST).write_bytes(manifest.to_json().encode())


def require_vacant(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise TabmindError(f"{out} already exists and is not an empty folder. Remove it, or choose another.")


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield a hidden sibling of `out`, which becomes `out` only if the block ends well."""
    out = out.absolute()
    require_vacant(out)
    out.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=f".{out.name}.partial-", dir=out.parent))
    try:
        # One level down, as mkdtemp's own folder is readable by its owner alone.
        stage = scratch / "stage"
        stage.mkdir()
        yield stage
        if out.exists():
            out.rmdir()
        stage.rename(out)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
