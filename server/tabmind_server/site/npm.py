"""Fetches pinned browser packages without Node."""

import io
import os
import tarfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from tabmind.errors import TabmindError
from tabmind_export.progress import Progress, Report
from tabmind_server.site.cache import cached_folder, files_in, write_file
from tabmind_server.site.pinned import fetch_pinned

PINS = Path(__file__).with_name("packages.toml")
_PUBLIC_REGISTRY = "https://registry.npmjs.org"


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    integrity: str
    licence: str
    files: dict[str, str]
    commonjs: dict[str, list[str]] = field(default_factory=dict)
    replace: dict[str, str] = field(default_factory=dict)


def read_pins(path: Path) -> list[Package]:
    return [Package(name, **pin) for name, pin in tomllib.loads(path.read_text(encoding="utf-8"))["npm"].items()]


def fetch(package: Package, report: Report) -> dict[str, Path]:
    """The package's wanted files, by the paths that its pin gives them."""

    def unpack(folder: Path) -> None:
        with tarfile.open(fileobj=io.BytesIO(_download(package, report))) as archive:
            destinations = {f"package/{member}": path for path, member in package.files.items()}
            for member in archive:
                if member.name in destinations and (file := archive.extractfile(member)):
                    path, content = destinations.pop(member.name), file.read()
                    content = _mended(content, package) if path.endswith(".js") else content
                    names = package.commonjs.get(path)
                    write_file(folder / path, _as_module(content, names) if names else content)
        if destinations:
            raise TabmindError(f"{package.name} {package.version} has no {', '.join(destinations)}.")

    return files_in(cached_folder("npm", repr(package).encode(), unpack))


def _download(package: Package, report: Report) -> bytes:
    registry = os.environ.get("NPM_CONFIG_REGISTRY", _PUBLIC_REGISTRY).rstrip("/")
    url = f"{registry}/{package.name}/-/{package.name.rpartition('/')[2]}-{package.version}.tgz"
    report(Progress(f"Fetching {package.name} {package.version} (once)"))
    advice = "The first build needs a connection. NPM_CONFIG_REGISTRY names another registry."
    return fetch_pinned(f"{package.name} {package.version}", url, package.integrity, advice)


def _mended(source: bytes, package: Package) -> bytes:
    for old, new in package.replace.items():
        if source.count(old.encode()) != 1:
            raise TabmindError(f"{package.name} {package.version} must hold {old} exactly once, to have it replaced.")
        source = source.replace(old.encode(), new.encode())
    return source


def _as_module(source: bytes, names: list[str]) -> bytes:
    exported = f"export const {{ {', '.join(names)} }} = module.exports;"
    return b"const module = { exports: {} }, { exports } = module;\n" + source + f"\n{exported}\n".encode()
