"""Runs the exporter, installing Optimum and torch for it when this environment lacks them."""

import os
import shutil
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import tabmind
import tabmind_export
from tabmind.loading.offer import ExportCost
from tabmind.loading.shape import Shape
from tabmind_export.progress import Report
from tabmind_server.environments import has_tool, tool_python
from tabmind_server.installer import LOCKS
from tabmind_server.subprocesses import module_command, run_reporting

_REQUIREMENTS = ("optimum-onnx", "onnxruntime", "torch")
_LOCK = LOCKS / "export.txt"


def _installed_here() -> bool:
    return all(map(find_spec, ("optimum", "torch")))


def export_cost(shape: Shape) -> ExportCost:
    """Rough figures, fitted to the exports measured in docs/export.md."""
    parameters = shape.parameters
    seconds = 20 + parameters / 1e9 * 330 / min(os.cpu_count() or 1, 8) ** 0.5
    installs_tools = not _installed_here() and not has_tool(_REQUIREMENTS, _LOCK)
    return ExportCost(2 * parameters, int(1.1e9 + 3.7 * parameters), int(seconds), installs_tools)


def export(source: str, out: Path, report: Report, *, revision: str | None = None, fast: bool = False) -> Any:
    """`out` is to be inside a staged folder, as a killed exporter can't tidy up."""
    python = sys.executable if _installed_here() else tool_python(_REQUIREMENTS, _LOCK, report)
    arguments = [source, f"--out={out}", *[f"--revision={revision}"] * bool(revision), *["--fast"] * fast]
    # Copies, as this environment's site-packages would hide the other one's versions.
    with tempfile.TemporaryDirectory(dir=out.parent) as packages:
        for package in (tabmind, tabmind_export):
            shutil.copytree(package.__path__[0], Path(packages, package.__name__))
        command = module_command("tabmind_export", *arguments, python=python)
        return run_reporting(command, report, env=os.environ | {"PYTHONPATH": packages})
