"""`tabmind serve`."""

import logging
import socket
from collections.abc import Mapping

import uvicorn

from tabmind.errors import TabmindError
from tabmind_server.http.app import create_app
from tabmind_server.http.guard import HOST
from tabmind_server.models.entries import Entry
from tabmind_server.models.origins import LocalOrigin
from tabmind_server.models.prepare import PULL, prepare
from tabmind_server.models.store import StoredModel
from tabmind_server.site.assets import build_assets
from tabmind_server.terminal import progress_bar

log = logging.getLogger(__name__)


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise TabmindError(
            f"Port {port} is in use or not allowed ({error.strerror}). If Tabmind is running already, open "
            f"http://{HOST}:{port}/. Otherwise stop the other program, or choose a port with --port. A browser "
            "keeps chats and models apart for each port, so keep to the one that you choose."
        ) from error


def serve(port: int, entries: Mapping[str, Entry], *, all_required: bool) -> None:
    listener = listen(port)
    models = []
    with progress_bar() as report:
        for name, entry in entries.items():
            model = StoredModel(name, entry)
            try:
                is_own_folder = model.facts.kind == "tabmind" and isinstance(model.origin, LocalOrigin)
                if entry.prepare == "blocking" or is_own_folder:
                    prepare(model, PULL, report)
                models.append(model)
            except TabmindError as error:
                if all_required or entry.prepare == "blocking":
                    raise
                log.warning("%s is left out: %s", name, error)
        app = create_app(build_assets(report), models)
    print(f"Tabmind is at http://{HOST}:{listener.getsockname()[1]}/  (Ctrl+C stops it)", flush=True)
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])
