"""Fetches pinned browser packages without Node."""

import base64
import hashlib
import io
import os
import tarfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

import httpx

from tabmind.errors import TabmindError
from tabmind_export.progress import Progress, Report
from tabmind_server.site.cache import cached_folder, files_in, write_file

_PUBLIC_REGISTRY = "https://registry.npmjs.org"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    integrity: str
    licence: str
    files: dict[str, str]


def read_pins(path: Path) -> list[Package]:
    return [Package(name, **pin) for name, pin in tomllib.loads(path.read_text(encoding="utf-8"))["npm"].items()]


def integrity(content: bytes, algorithm: str) -> str:
    return f"{algorithm}-{base64.b64encode(hashlib.new(algorithm, content).digest()).decode()}"


def fetch(package: Package, report: Report) -> dict[str, Path]:
    """The package's wanted files, by the paths that its pin gives them."""

    def unpack(folder: Path) -> None:
        with tarfile.open(fileobj=io.BytesIO(_download(package, report))) as archive:
            destinations = {f"package/{member}": path for path, member in package.files.items()}
            for member in archive:
                if member.name in destinations and (file := archive.extractfile(member)):
                    write_file(folder / destinations.pop(member.name), file.read())
        if destinations:
            raise TabmindError(f"{package.name} {package.version} has no {', '.join(destinations)}.")

    return files_in(cached_folder("npm", repr(package).encode(), unpack))


def _download(package: Package, report: Report) -> bytes:
    registry = os.environ.get("NPM_CONFIG_REGISTRY", _PUBLIC_REGISTRY).rstrip("/")
    url = f"{registry}/{package.name}/-/{package.name.rpartition('/')[2]}-{package.version}.tgz"
    report(Progress(f"Fetching {package.name} {package.version} (once)"))
    try:
        content = httpx.get(url, follow_redirects=True, timeout=120).raise_for_status().content
    except httpx.HTTPError as error:
        raise TabmindError(
            f"Could not fetch {package.name}: {error}\nThe first build needs a connection. "
            "NPM_CONFIG_REGISTRY names another registry."
        ) from error
    if integrity(content, "sha512") != package.integrity:
        raise TabmindError(f"{package.name} {package.version} does not match its pinned hash, so it was not used.")
    return content
