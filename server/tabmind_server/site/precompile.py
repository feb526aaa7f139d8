"""Finds the Python that pyodide-build needs: bytecode is made by the version that will run it."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from tabmind.errors import TabmindError
from tabmind_export.progress import Report
from tabmind_server.environments import install_from_conda_forge, tool_python
from tabmind_server.home import home
from tabmind_server.installer import LOCKS, run_step

VERSION = "3.14"
_IDENTIFY = f"import sys; print(sys.executable if sys.version.startswith('{VERSION}.') else '')"


def _candidates(report: Report) -> Iterator[list[str]]:
    prefix = home() / "environments" / f"python{VERSION}"
    in_prefix = [str(prefix / ("python.exe" if sys.platform == "win32" else "bin/python"))]
    yield from ([sys.executable], in_prefix, [f"python{VERSION}"], ["py", f"-{VERSION}"])
    with suppress(TabmindError):
        install_from_conda_forge(f"python={VERSION}", prefix, report)
        yield in_prefix
    yield ["uv", "run", "--no-project", "--python", VERSION, "python"]


def find_compiler(report: Report) -> Path | None:
    """The interpreter of an environment with pyodide-build, if one can be had."""
    for command in _candidates(report):
        with suppress(OSError):
            answer = subprocess.run([*command, "-c", _IDENTIFY], capture_output=True, text=True)
            if python := answer.stdout.strip():
                with suppress(TabmindError):
                    return tool_python(["pyodide-build"], LOCKS / "pyodide-build.txt", report, python)
    return None


def precompile(compiler: Path, archive: Path) -> None:
    # Stored, not deflated: Python unpacks slowly in WebAssembly, and HTTP compresses anyway.
    command = [compiler.with_name("pyodide"), "py-compile", "--silent", "--compression-level=0", archive]
    run_step(f"precompile {archive.name}", [str(part) for part in command])
