"""A local stand-in for the hub. Like the real one, it sends large files on to a second host."""

import hashlib
import re
import threading
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler

from support.servers import threaded

COMMIT = "c" * 40


class StandInHub:
    def __init__(self, folder):
        self.folder = folder  # holds owner/name/path
        self.requests = []  # (host, method, revision, path, headers)
        self.token = None
        self.faults = []  # each spoils one download of a shard
        self.lookup_faults = []  # each spoils one answer of the hub itself
        self.sent = 0  # bytes of shards
        self.resume = threading.Event()
        self._stack = ExitStack()

    def __enter__(self):
        self.url = self._stack.enter_context(threaded(self._handler("hub"))).rstrip("/")
        self._storage = self._stack.enter_context(threaded(self._handler("storage"))).rstrip("/")
        self.env = {"HF_ENDPOINT": self.url, "HF_HOME": str(self.folder.parent / "hf-home"), "HF_TOKEN": ""}
        return self

    def __exit__(self, *_):
        self.resume.set()
        self._stack.close()

    def shard_downloads(self):
        return [headers for host, method, _, _, headers in self.requests if (host, method) == ("storage", "GET")]

    def reset(self):
        self.requests, self.faults, self.sent, self.resume = [], [], 0, threading.Event()

    def ranges(self):
        """Where each download of a shard was asked to start."""
        return [int(re.search(r"\d+", headers["Range"] or "0")[0]) for headers in self.shard_downloads()]

    def _handler(self, host):
        answer = self._answer

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                answer(host, self)

            do_HEAD = do_GET

            def reply(self, status, headers=(), body=b""):
                self.send_response(status)
                for name, value in {
                    "Content-Length": len(body),
                    "Access-Control-Allow-Origin": "*",
                    "Access-Control-Expose-Headers": "*",
                    **dict(headers),
                }.items():
                    self.send_header(name, str(value))
                self.end_headers()
                if self.command == "GET":
                    self.wfile.write(body)

            def log_message(self, *_):
                pass

        return Handler

    def _answer(self, host, request):
        repo, revision, path = re.fullmatch(r"/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", request.path).groups()
        self.requests.append((host, request.command, revision, path, request.headers))
        if host == "hub" and self.lookup_faults:
            return request.reply(*self.lookup_faults.pop(0))
        if not (self.folder / repo).is_dir():
            return request.reply(401, {"X-Error-Code": "RepoNotFound"})
        if host == "hub" and self.token and request.headers["Authorization"] != f"Bearer {self.token}":
            return request.reply(401, {"X-Error-Code": "GatedRepo"})
        if not (self.folder / repo / path).is_file():
            return request.reply(404, {"X-Error-Code": "EntryNotFound"})
        content = (self.folder / repo / path).read_bytes()
        if host == "storage":
            return self._send_shard(request, content)
        headers = {"X-Repo-Commit": COMMIT if revision == "main" else revision}
        if "_data" not in path:
            return request.reply(200, headers | {"ETag": f'"{hashlib.sha1(content).hexdigest()}"'}, content)
        linked = {"X-Linked-Etag": f'"{hashlib.sha256(content).hexdigest()}"', "X-Linked-Size": len(content)}
        return request.reply(302, headers | linked | {"Location": self._storage + request.path})

    def _send_shard(self, request, content):
        fault = self.faults.pop(0) if self.faults and request.command == "GET" else None
        if isinstance(fault, int):
            return request.reply(fault)
        if isinstance(fault, tuple):
            return request.reply(*fault)
        if fault == "login page":
            return request.reply(200, {"Content-Type": "text/html"}, b"<html>Sign in</html>")
        if fault == "flipped byte":
            content = content[:-1] + bytes([content[-1] ^ 1])
        status, headers = 200, {"ETag": f'"{hashlib.sha256(content).hexdigest()}"'}
        if request.headers["Range"] and fault != "ignored range":
            start = int(re.fullmatch(r"bytes=(\d+)-", request.headers["Range"])[1])
            if start >= len(content):
                return request.reply(416)
            start //= 2 if fault == "earlier range" else 1
            status, headers["Content-Range"] = 206, f"bytes {start}-{len(content) - 1}/{len(content)}"
            content = content[start:]
        part = {"cut": len(content) // 2, "pause": len(content) // 2, "one byte": 1}.get(fault, len(content))
        self.sent += part if request.command == "GET" else 0
        with suppress(ConnectionError):
            request.reply(status, headers | {"Content-Length": len(content)}, content[:part])
            if fault in {"cut", "one byte"}:
                time.sleep(
                    0.5 if fault == "cut" else 0.1
                )  # a browser drops what it hasn't read when a connection fails
            if fault == "pause":
                self.resume.wait(120)
                request.wfile.write(content[part:])
        return None
