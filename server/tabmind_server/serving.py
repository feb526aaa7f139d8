"""`tabmind serve`."""

import errno
import logging
import socket
import ssl
from collections.abc import Mapping
from pathlib import Path

import uvicorn

from tabmind.errors import TabmindError
from tabmind_server.http.app import create_app
from tabmind_server.http.guard import API, HOST, Access
from tabmind_server.models.entries import Entry
from tabmind_server.models.origins import LocalOrigin
from tabmind_server.models.prepare import PULL, prepare
from tabmind_server.models.store import StoredModel
from tabmind_server.site.assets import build_assets
from tabmind_server.terminal import progress_bar

log = logging.getLogger(__name__)


def listen(port: int, host: str = HOST) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno not in {errno.EADDRINUSE, errno.EACCES}:
            raise TabmindError(f"--host {host} is not an address of this machine ({error.strerror}).") from error
        raise TabmindError(
            f"Port {port} is in use or not allowed ({error.strerror}). If Tabmind is running already, open "
            f"http://{host}:{port}/. Otherwise stop the other program, or choose a port with --port. A browser "
            "keeps chats and models apart for each port, so keep to the one that you choose."
        ) from error
    # Else a small response waits 40 ms behind its headers. asyncio sets this only on sockets that name their protocol.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def serve(
    port: int,
    entries: Mapping[str, Entry],
    access: Access,
    certificate: Path | None,
    certificate_key: Path | None,
    *,
    all_required: bool,
) -> None:
    _check_certificate(certificate, certificate_key)
    listener = listen(port, access.host)
    models = []
    with progress_bar() as report:
        for name, entry in entries.items():
            model = StoredModel(name, entry)
            try:
                is_own_folder = model.facts.kind == "tabmind" and isinstance(model.origin, LocalOrigin)
                if entry.prepare == "blocking" or is_own_folder or (access.is_shared and all_required):
                    prepare(model, PULL, report)
                models.append(model)
            except TabmindError as error:
                if all_required or entry.prepare == "blocking":
                    raise
                log.warning("%s is left out: %s", name, error)
        app = create_app(build_assets(report), models, access)
    _announce(access, listener.getsockname()[1])
    config = uvicorn.Config(
        app,
        log_level="warning",
        ws="none",
        timeout_graceful_shutdown=1,
        ssl_certfile=certificate,
        ssl_keyfile=certificate_key,
    )
    uvicorn.Server(config).run([listener])


def _check_certificate(certificate: Path | None, key: Path | None) -> None:
    if certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key)
        except OSError as error:
            raise TabmindError(
                f"{certificate} can't be used ({error.strerror}). Give a PEM certificate, with its private key "
                "in the same file or in --certificate-key."
            ) from error
    elif key:
        raise TabmindError("--certificate-key needs --certificate.")


def _announce(access: Access, port: int) -> None:
    if access.is_shared and not access.key:
        log.warning("The API is off: at this address it needs a key. Set TABMIND_API_KEY, or give --api-key.")
    if access.is_shared and not access.https:
        log.warning(
            "Browsers give WebGPU and storage only over HTTPS, so the page won't work from other machines, and the "
            "API's key and prompts travel unencrypted. Give --certificate, or put an HTTPS proxy in front."
        )
    host = {"0.0.0.0": socket.gethostname(), "::": socket.gethostname()}.get(access.host, access.host)
    url = f"{'https' if access.https else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
    print(f"Tabmind is at {url}/  (its API is under {API}; Ctrl+C stops it)", flush=True)
