"""A local stand-in for Pyodide's distribution: tiny wheels under the real names, and a lock file with their hashes.

Run as a script, this is the `tabmind` command with that lock file's hashes.
"""

import hashlib
import json
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path

from tabmind_server import cli
from tabmind_server.site import wheels

_PYPLOT = """
_open = {}

class Figure:
    def savefig(self, path, **options):
        with open(path, "w") as file:
            file.write(self.drawn)

def figure(number=None):
    return _open.setdefault(number or len(_open) + 1, Figure())

def plot(drawn):
    made = figure()
    made.drawn = drawn
    return made

def get_fignums():
    return list(_open)

def close(which):
    _open.clear()
"""
_CONTENTS = {
    "numpy": {"numpy/__init__.py": "__version__ = 'mirrored'"},
    "pandas": {
        "pandas/__init__.py": "import numpy\ndef plot(drawn): __import__('matplotlib.pyplot').pyplot.plot(drawn)"
    },
    "matplotlib": {"matplotlib/__init__.py": "", "matplotlib/pyplot.py": _PYPLOT},
}


@contextmanager
def stand_in(folder):
    """Yields the command to run in place of `tabmind`, and its environment."""
    from support.servers import static_host

    hashes = {}
    for wheel in wheels.Distribution().wheels().values():
        with zipfile.ZipFile(folder / wheel.file, "w") as archive:
            archive.comment = str(folder).encode()  # so that nothing cached by an earlier test answers for it
            for name, text in _CONTENTS.get(wheel.name, {f"{wheel.name}.txt": ""}).items():
                archive.writestr(name, text)
        hashes[wheel.name] = hashlib.sha256((folder / wheel.file).read_bytes()).hexdigest()
    (folder / "hashes.json").write_text(json.dumps(hashes), encoding="utf-8")
    with static_host(folder) as url:
        yield (sys.executable, __file__, str(folder / "hashes.json")), {"TABMIND_PYODIDE_URL": url}


if __name__ == "__main__":
    replaced = json.loads(Path(sys.argv[1]).read_bytes())
    read_lock = wheels.read_lock
    wheels.read_lock = lambda pyodide: {
        name: entry | {"sha256": replaced.get(name, entry["sha256"])} for name, entry in read_lock(pyodide).items()
    }
    cli.main(sys.argv[2:])
