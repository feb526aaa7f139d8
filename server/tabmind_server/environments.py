"""Tools whose requirements clash with the server's, or are too large for everyone, installed when first needed."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock

from tabmind.errors import TabmindError
from tabmind_export.progress import Progress, Report
from tabmind_server import installer
from tabmind_server.home import home


def _folder(lock: Path) -> Path:
    return home() / "environments" / lock.stem


def has_tool(requirements: Sequence[str], lock: Path) -> bool:
    return installer.is_installed(_folder(lock), requirements, lock)


def tool_python(requirements: Sequence[str], lock: Path, report: Report, base_python: str = sys.executable) -> Path:
    """The interpreter of the environment named after `lock`."""
    environment = _folder(lock)
    environment.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{environment}.lock"):
        if not has_tool(requirements, lock):
            report(Progress(f"Installing {', '.join(requirements)} (once)"))
        return installer.install(environment, requirements, lock, base_python)


def install_from_conda_forge(package: str, prefix: Path, report: Report) -> None:
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if conda is None:
        raise TabmindError(f"This needs {package} on the PATH, or micromamba to install it with.")
    report(Progress(f"Installing {package} (once)"))
    channel = ["--override-channels", "-c", "conda-forge"]
    installer.run_step(f"install {package}", [conda, "create", "-y", "-p", prefix, *channel, package])
