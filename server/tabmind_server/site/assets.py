"""Every file of the app, by its path on the site. `serve` and `build` both start from this."""

import hashlib
import json
import posixpath
import re
from importlib import import_module
from pathlib import Path

import jinja2

from tabmind_export.progress import Report
from tabmind_server.site import npm
from tabmind_server.site.cache import files_in
from tabmind_server.site.pinned import integrity
from tabmind_server.site.python import python_archives
from tabmind_server.site.wheels import Distribution

_WEB = Path(import_module("tabmind_web").__path__[0])
_SERVICE_WORKER = "service-worker.js"
_STATIC_IMPORT = re.compile(r'^(?:import|export|\}) .*?"(\.[^"]+\.js)";', re.MULTILINE)
_KINDS = {".css", ".js", ".png", ".svg"}


def build_assets(report: Report) -> dict[str, bytes]:
    packages = npm.read_pins(npm.PINS)
    paths = {name: path for name, path in files_in(_WEB).items() if path.suffix in _KINDS}
    for package in packages:
        paths |= {f"vendor/{name}": path for name, path in npm.fetch(package, report).items()}
    archives = python_archives(paths.pop("vendor/pyodide/python_stdlib.zip"), report)
    paths |= {f"python/{name}": path for name, path in archives.items()}

    contents = {name: path.read_bytes() for name, path in paths.items()}
    sheets = [name for name in contents if name.startswith("ui/") and name.endswith(".css")]
    contents["ui/styles.css"] = b"\n".join(map(contents.pop, sheets))
    credits = "".join(f"{package.name} {package.version} (npm): {package.licence}\n" for package in packages)
    contents["vendor/licences/packages.txt"] = credits.encode()
    contents["python/packages.json"] = Distribution().catalogue()
    templates = {name: path.read_text(encoding="utf-8") for name, path in files_in(_WEB).items() if ".jinja" in name}
    hashes = {name: integrity(content, "sha256") for name, content in contents.items()}

    # The version is in every path, so a file never changes and a page never mixes two versions.
    policy = _policy(contents["sandbox/frame.js"])
    version = hashlib.sha256(json.dumps([templates, hashes, policy], sort_keys=True).encode()).hexdigest()[:12]
    app = f"app/{version}"
    worker = contents.pop(_SERVICE_WORKER)
    # A template at the top of web/ becomes a file at the top of the site, whose name has no version.
    pages = [name.removesuffix(".jinja") for name in templates if "/" not in name]
    build = {"version": version, "pages": pages, "files": {f"{app}/{name}": hashes[name] for name in contents}}
    jinja = jinja2.Environment(loader=jinja2.DictLoader(templates), autoescape=True, undefined=jinja2.StrictUndefined)
    values = {
        "app": app,
        "policy": policy,
        "modules": _imported_by("ui/main.js", contents),
    }
    return {
        **{name: jinja.get_template(f"{name}.jinja").render(values).encode() for name in pages},
        _SERVICE_WORKER: f"const BUILD = {json.dumps(build)};\n".encode() + worker,
        **{f"{app}/{name}": content for name, content in contents.items()},
    }


def _imported_by(module: str, contents: dict[str, bytes]) -> list[str]:
    """The page asks for them all at once, where it would find them one import after another."""
    modules = [module]
    for name in modules:  # which grows
        for relative in _STATIC_IMPORT.findall(contents[name].decode()):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(name), relative))
            modules += [path] * (path not in modules)
    return modules


def _policy(frame_script: bytes) -> str:
    """The sandbox's frame inherits this. The hash, the blobs and WebAssembly are for it, and it may not navigate."""
    frame_hash = integrity(frame_script.replace(b"\r\n", b"\n"), "sha256")  # as HTML reads a Windows checkout
    return "; ".join(
        [
            "default-src 'none'",
            f"script-src 'self' '{frame_hash}' blob: 'wasm-unsafe-eval'",
            "worker-src 'self' blob:",
            "style-src 'self'",
            "font-src 'self'",
            "manifest-src 'self'",
            "img-src 'self' blob:",
            "connect-src 'self'",
            "frame-src 'none'",
            "base-uri 'none'",
            "form-action 'none'",
        ]
    )
