"""Creates virtual environments from lock files. `run.py` uses it too, so it needs only the standard library."""

import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tabmind.errors import TabmindError

LOCKS = Path(__file__).parent / "locks"
_CPU_TORCH_INDEX = "https://download.pytorch.org/whl/cpu"


def python_in(environment: Path) -> Path:
    return environment / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def run_step(purpose: str, command: Sequence[str | Path]) -> None:
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        last_lines = "\n".join((done.stdout + done.stderr).strip().splitlines()[-8:])
        raise TabmindError(f"Could not {purpose}:\n{last_lines}")


def _stamp(environment: Path, requirements: Sequence[str], lock: Path) -> Path:
    digest = hashlib.sha256(repr(list(requirements)).encode() + lock.read_bytes()).hexdigest()
    return environment / f"installed-{digest[:16]}"


def is_installed(environment: Path, requirements: Sequence[str], lock: Path) -> bool:
    return _stamp(environment, requirements, lock).exists() and python_in(environment).exists()


def install(environment: Path, requirements: Sequence[str], lock: Path, base_python: str = sys.executable) -> Path:
    """Make `environment` hold `requirements` at the versions in `lock`, and return its interpreter."""
    python = python_in(environment)
    if is_installed(environment, requirements, lock):
        return python
    # The scripts keep the path that they were made under, and a link to the folder may not last.
    environment = environment.resolve()
    # Without its interpreter, say after an upgrade of Python, what is installed there is of no use.
    clear = [] if python.exists() else ["--clear"]
    run_step("create a virtual environment", [base_python, "-m", "venv", *clear, environment])
    pip: list[str | Path] = [
        python_in(environment),
        "-m",
        "pip",
        "install",
        "--disable-pip-version-check",
        "--constraint",
        lock,
    ]
    if sys.platform == "linux" and re.search(r"^torch==", lock.read_text(encoding="utf-8"), re.MULTILINE):
        # The usual Linux build brings gigabytes of CUDA. pip prefers "+cpu", and goes on if this index is unreachable.
        run_step("install torch", [*pip, "--no-deps", "--retries=1", "--extra-index-url", _CPU_TORCH_INDEX, "torch"])
    run_step(f"install {' '.join(requirements)}", [*pip, *requirements])
    for stale in environment.glob("installed-*"):
        stale.unlink()
    _stamp(environment, requirements, lock).touch()
    return python
