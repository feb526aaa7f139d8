"""The page's Python, as archives: the standard library, numpy and jinja2, the rest of numpy, pypdf, and `tabmind`."""

import io
import logging
import re
import sys
import zipfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import tabmind
from tabmind_export.progress import Progress, Report
from tabmind_server.installer import LOCKS, run_step
from tabmind_server.site.cache import cached_folder, files_in
from tabmind_server.site.precompile import VERSION, find_compiler, precompile

_WHEELS = LOCKS / "pyodide-wheels.txt"
_PLATFORMS = ("pyemscripten_2026_0_wasm32", "win_amd64")
# Every visit unpacks the libraries, so they keep only what can run, less the parts of numpy that Tabmind never imports.
_KEPT = re.compile(r".*\.(py|so)|.*\.dist-info/licenses/[^/]+")
_UNUSED = re.compile(r"numpy/(.*/)?(tests|_examples|_pyinstaller|f2py)/.*|.*_tests\..*")
_SANDBOX_ONLY = re.compile(r"numpy/(fft|polynomial|random|testing)/.*")
_PDF_ONLY = re.compile(r"pypdf\b.*")

log = logging.getLogger(__name__)


def python_archives(stdlib: Path, report: Report) -> dict[str, Path]:
    wheels = cached_folder("wheels", _WHEELS.read_bytes(), partial(_download_wheels, report))
    own = files_in(Path(tabmind.__file__).parent)
    libraries = list(_library_files(wheels))
    sources = {
        "stdlib.zip": stdlib.read_bytes(),
        "libraries.zip": _zip(
            file for file in libraries if not (_SANDBOX_ONLY.fullmatch(file[0]) or _PDF_ONLY.fullmatch(file[0]))
        ),
        "pdf.zip": _zip(file for file in libraries if _PDF_ONLY.fullmatch(file[0])),
        "numpy-rest.zip": _zip(file for file in libraries if _SANDBOX_ONLY.fullmatch(file[0])),
        "tabmind.zip": _zip(
            (f"tabmind/{name}", path.read_bytes()) for name, path in own.items() if path.suffix == ".py"
        ),
    }
    compiler = find_compiler(report)
    if compiler is None:
        log.warning(
            "No Python %s with pyodide-build could be had, so the page's Python ships uncompiled and starts "
            "a few seconds slower. Install Python %s to precompile it.",
            VERSION,
            VERSION,
        )

    def archive(name: str, source: bytes) -> Path:
        def fill(folder: Path) -> None:
            (folder / name).write_bytes(source)
            if compiler:
                report(Progress(f"Precompiling {name}"))
                precompile(compiler, folder / name)

        return cached_folder("compiled" if compiler else "uncompiled", source, fill) / name

    return {name: archive(name, source) for name, source in sources.items()}


def _download_wheels(report: Report, folder: Path) -> None:
    report(Progress("Fetching numpy, jinja2 and pypdf for the page (once)"))
    target = [f"--python-version={VERSION}", *(f"--platform={platform}" for platform in _PLATFORMS)]
    options = ["--no-deps", "--only-binary=:all:", "--require-hashes", f"--requirement={_WHEELS}", f"--dest={folder}"]
    run_step("fetch the page's Python libraries", [sys.executable, "-m", "pip", "download", *target, *options])


def _library_files(wheels: Path) -> Iterator[tuple[str, bytes]]:
    for path in sorted(wheels.glob("*.whl")):
        with zipfile.ZipFile(path) as wheel:
            for name in wheel.namelist():
                if _KEPT.fullmatch(name) and not _UNUSED.fullmatch(name):
                    yield name, wheel.read(name)


def _zip(files: Iterable[tuple[str, bytes]]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files:
            archive.writestr(zipfile.ZipInfo(name), content)  # no dates, so that equal sources give equal bytes
    return buffer.getvalue()
