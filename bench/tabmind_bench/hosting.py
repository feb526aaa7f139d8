"""The benchmark's two local servers: the product's own, and one for a peer."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from tabmind_export.progress import Report
from tabmind_server.http.files import AppFiles
from tabmind_server.http.guard import HOST, Guard
from tabmind_server.serving import listen
from tabmind_server.site import npm
from tabmind_server.site.cache import files_in

PAGES = Path(__file__).with_name("pages")
PEERS = {package.name: package for package in npm.read_pins(Path(__file__).with_name("peers.toml"))}


@contextmanager
def hosted(app: Starlette) -> Iterator[str]:
    listener = listen(0)
    server = uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none", timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield f"http://{HOST}:{listener.getsockname()[1]}/"
    finally:
        server.should_exit = True
        thread.join()


def peer_app(packages: list[str], model: Path, report: Report) -> Starlette:
    paths: Mapping[str, Path] = files_in(PAGES)
    for name in packages:
        paths = {**paths, **npm.fetch(PEERS[name], report)}
    files = AppFiles({name: path.read_bytes() for name, path in paths.items()})
    routes = [Mount("/model", StaticFiles(directory=model)), Route("/{path:path}", files.endpoint)]
    return Starlette(routes=routes, middleware=[Middleware(Guard)])
