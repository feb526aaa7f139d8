"""Runs the real command, and a plain static host."""

import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx

ROOT = Path(__file__).parents[2]
COMMAND = (sys.executable, "-m", "tabmind_server")


def tabmind(*arguments, env=None, command=COMMAND, cwd=None):
    environment = os.environ | {"PYTHONUTF8": "1"} | (env or {})
    return subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, encoding="utf-8", env=environment, cwd=cwd
    )


class Server:
    def __init__(self, *arguments, home, env=None, command=(*COMMAND, "serve")):
        self.home = home
        self._log = tempfile.TemporaryFile("w+", encoding="utf-8")  # noqa: SIM115
        environment = os.environ | {"TABMIND_HOME": str(home)} | (env or {})
        command = [*command, "--port", "0", *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=self._log, env=environment, cwd=home)
        printed = re.search(r"https?://\S+", self.process.stdout.readline().decode())
        assert printed, self.log()
        self.url = printed[0]
        self.http = httpx.Client(base_url=self.url, timeout=60)

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def finish(self, model, task):
        """Run a job as the page does, and give its last status."""
        status = self.http.post(f"api/models/{model}/{task}").json()
        while status["state"] == "running":
            time.sleep(0.1)
            status = self.http.get(f"api/models/{model}/{task}").json()
        return status

    def stop(self):
        self.http.close()
        self.process.terminate()
        self.process.wait(20)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


@contextmanager
def threaded(handler, tls=None):
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}/"
    finally:
        server.shutdown()
        server.server_close()


class _PlainHost(SimpleHTTPRequestHandler):
    """No ranges and no isolation headers."""

    def end_headers(self):
        self.send_header("Access-Control-Allow-Origin", "*")
        super().end_headers()

    def log_message(self, *_):
        pass


def static_host(folder, tls=None):
    return threaded(partial(_PlainHost, directory=folder), tls)
