"""Runs Tabmind from a clone, installing what it needs into .venvs/ first.

python run.py                 serve the app
python run.py COMMAND ...     any other tabmind command
python run.py test ...        the tests; further arguments go to pytest
"""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PURPOSES = {"test": "test", "bench": "bench", "eval": "bench"}


def interpreter(purpose: str) -> Path:
    from tabmind_server import installer

    extras = "" if purpose == "serve" else f"[{purpose}]"
    lock = ROOT / "tests" / "lock.txt" if purpose == "test" else installer.LOCKS / "serve.txt"
    environment, requirements = ROOT / ".venvs" / purpose, [f"--editable={ROOT}{extras}"]
    if not installer.is_installed(environment, requirements, lock):
        print(f"Installing into {environment} (once)", file=sys.stderr)
    return installer.install(environment, requirements, lock)


def main(arguments: list[str]) -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Tabmind needs Python 3.11 or later.")
    sys.path[:0] = [str(ROOT / "pyapp"), str(ROOT / "server")]
    from tabmind.errors import TabmindError

    if not arguments or (arguments[0].startswith("-") and arguments[0] not in {"-h", "--help"}):
        arguments = ["serve", *arguments]
    try:
        python = str(interpreter(PURPOSES.get(arguments[0], "serve")))
    except TabmindError as error:
        sys.exit(str(error))
    if arguments[0] == "test":
        os.chdir(ROOT)
        command = [python, "-m", "pytest", *arguments[1:]]
    else:
        command = [python, "-P", "-m", "tabmind_server", *arguments]
    if sys.platform != "win32":
        os.execv(python, command)
    try:
        return subprocess.call(command)
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
