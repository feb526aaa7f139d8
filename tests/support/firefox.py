"""A stock Firefox, which Playwright can't drive, over its own Marionette protocol."""

import json
import socket
import subprocess
import time
from contextlib import contextmanager

PROGRAM = "firefox-esr"
# Marionette's own scripts have other globals than the page's, and so would the modules that they import.
_AS_THE_PAGE = """return new Promise(resolve => {
  window.addEventListener("evaluated", event => resolve(event.detail), {once: true});
  const src = URL.createObjectURL(new Blob([arguments[0]], {type: "text/javascript"}));
  document.body.append(Object.assign(document.createElement("script"), {src}));
})"""


class Page:
    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self._ask("NewSession")
        self._ask("SetTimeouts", script=120_000)

    def goto(self, url):
        self._ask("Navigate", url=url)

    def evaluate(self, function, argument=None):
        source = f"""Promise.resolve(({function})({json.dumps(argument)}))
          .then(value => dispatchEvent(new CustomEvent("evaluated", {{detail: JSON.stringify(value ?? null)}})))"""
        return json.loads(self._ask("ExecuteScript", script=_AS_THE_PAGE, args=[source])["value"])

    def _ask(self, command, **parameters):
        message = json.dumps([0, 0, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result

    def _receive(self):
        digits = b""
        while (character := self._stream.read(1)).isdigit():
            digits += character
        return json.loads(self._stream.read(int(digits)))


@contextmanager
def firefox(profile):
    (profile / "user.js").write_text('user_pref("marionette.port", 0);', encoding="utf-8")
    port = profile / "MarionetteActivePort"
    with subprocess.Popen([PROGRAM, "--headless", "--marionette", "--no-remote", "--profile", profile]) as process:
        try:
            deadline = time.monotonic() + 90
            while not (port.exists() and port.read_bytes()):
                assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start"
                time.sleep(0.1)
            with socket.create_connection(("127.0.0.1", int(port.read_bytes()))) as connection:
                yield Page(connection.makefile("rwb"))
        finally:
            process.terminate()
