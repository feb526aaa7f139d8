"""The sandbox's Python packages. pandas and matplotlib are mirrored from Pyodide's distribution."""

import base64
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabmind_export.progress import Progress, Report, ignore
from tabmind_server.site import npm
from tabmind_server.site.cache import cached_folder, write_file
from tabmind_server.site.pinned import fetch_pinned

_DISTRIBUTION = "https://cdn.jsdelivr.net/pyodide/v{version}/full"
# For each: the module to import ahead of a run, and what it needs beyond the lock file's word.
_MIRRORED = {"pandas": ("pandas", ["tzdata"]), "matplotlib": ("matplotlib.pyplot", [])}
_OWN_NUMPY = {
    "imports": ["numpy"],
    "preload": "numpy",
    "distributions": {"numpy": [{"path": "python/libraries.zip"}, {"path": "python/numpy-rest.zip"}]},
}


@dataclass(frozen=True)
class Wheel:
    name: str
    file: str
    integrity: str
    pyodide: str

    @property
    def path(self) -> str:
        """Its place on the site."""
        return f"packages/{self.pyodide}/{self.file}"

    def fetch(self, report: Report = ignore) -> Path:
        def fill(folder: Path) -> None:
            report(Progress(f"Fetching {self.name} for the sandbox (once)"))
            source = os.environ.get("TABMIND_PYODIDE_URL", _DISTRIBUTION.format(version=self.pyodide)).rstrip("/")
            advice = "Its first use needs a connection. TABMIND_PYODIDE_URL names another copy of Pyodide's files."
            write_file(folder / "wheel", fetch_pinned(self.file, f"{source}/{self.file}", self.integrity, advice))

        return cached_folder("pyodide", self.integrity.encode(), fill) / "wheel"


def read_lock(pyodide: npm.Package) -> dict[str, Any]:
    return dict(json.loads(npm.fetch(pyodide, ignore)["pyodide/pyodide-lock.json"].read_bytes())["packages"])


class Distribution:
    def __init__(self) -> None:
        [pyodide] = [package for package in npm.read_pins(npm.PINS) if package.name == "pyodide"]
        self._version = pyodide.version
        self._lock = read_lock(pyodide)

    def wheels(self) -> dict[str, Wheel]:
        """All that may be mirrored, by their places on the site."""
        return {wheel.path: wheel for name in _MIRRORED for wheel in self._wheels_for(name)}

    def catalogue(self) -> bytes:
        """What the page reads. Mirrored packages come last, so that they get the numpy that they were built with."""
        mirrored = {
            name: {
                "imports": self._lock[name]["imports"],
                "preload": preload,
                "distributions": {
                    wheel.name: [{"path": wheel.path, "integrity": wheel.integrity}] for wheel in self._wheels_for(name)
                },
            }
            for name, (preload, _) in _MIRRORED.items()
        }
        return json.dumps({"numpy": _OWN_NUMPY, **mirrored}).encode()

    def _wheels_for(self, package: str) -> list[Wheel]:
        names = [package, *_MIRRORED[package][1]]
        for name in names:  # grows as it is read
            names += [needed for needed in self._lock[name]["depends"] if needed not in names]
        return [self._wheel(name) for name in names]

    def _wheel(self, name: str) -> Wheel:
        digest = base64.b64encode(bytes.fromhex(self._lock[name]["sha256"])).decode()
        return Wheel(name, self._lock[name]["file_name"], f"sha256-{digest}", self._version)
