"""The places that a model's files come from: a folder, a URL or the hub."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx
import huggingface_hub as hub
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined, unused-ignore]

from tabmind.errors import TabmindError
from tabmind_server.models.config import is_url
from tabmind_server.models.retrying import Passing, asked_seconds, is_busy, retrying


@dataclass(frozen=True)
class Listed:
    size: int
    sha256: str | None = None
    revision: str | None = None


@dataclass(frozen=True)
class LocalOrigin:
    folder: Path

    def stat(self, path: str) -> Listed | None:
        file = self.folder / path
        return Listed(file.stat().st_size) if file.is_file() else None

    def read(self, path: str) -> bytes:
        return (self.folder / path).read_bytes()


class UrlOrigin:
    def __init__(self, source: str) -> None:
        self.source = source

    def url(self, path: str) -> str:
        return f"{self.source}/{quote(path)}"

    def client(self) -> httpx.Client:
        # Ranges count the stored bytes, so no compression. httpx drops a token when a redirect changes host.
        return httpx.Client(headers={"Accept-Encoding": "identity"}, follow_redirects=True, timeout=30)

    def refusal(self, status: int) -> TabmindError:
        advice = "Try again later." if is_busy(status) else "Check the model's URL."
        return TabmindError(f"{self.source} answered HTTP {status}. {advice}")

    def failure(self, status: int, headers: Mapping[str, str]) -> TabmindError:
        if is_busy(status):
            return Passing(self.refusal(status), asked_seconds(status, headers))
        return _Refused(str(self.refusal(status)), status)

    def unreachable(self, error: Exception) -> TabmindError:
        cause = type(error).__name__
        return TabmindError(f"Could not reach {self.source} ({cause}). Check your connection and try again.")

    def stat(self, path: str) -> Listed | None:
        try:
            response = retrying(lambda: self._request("HEAD", path))
        except _Refused as refused:
            # Object stores answer 403 for a file that is absent.
            if refused.status in {403, 404}:
                return None
            raise
        if "html" in response.headers.get(
            "Content-Type", ""
        ):  # no model file is a page: this host has one for any path
            return None
        if "Content-Length" not in response.headers:
            raise TabmindError(f"{self.url(path)} has no Content-Length. Serve the model as plain files.")
        return Listed(int(response.headers["Content-Length"]))

    def read(self, path: str) -> bytes:
        return retrying(lambda: self._request("GET", path)).content

    def _request(self, method: str, path: str) -> httpx.Response:
        try:
            with self.client() as client:
                response = client.request(method, self.url(path))
        except httpx.HTTPError as error:
            raise self.unreachable(error) from error
        if not response.is_success:
            raise self.failure(response.status_code, response.headers)
        return response


class _Refused(TabmindError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class HubOrigin(UrlOrigin):
    def __init__(self, source: str, revision: str | None) -> None:
        super().__init__(source)
        self._revision = revision

    def url(self, path: str) -> str:
        return hub.hf_hub_url(self.source, path, revision=self._revision)

    def client(self) -> httpx.Client:
        client = super().client()
        client.headers.update(build_hf_headers())
        return client

    def refusal(self, status: int) -> TabmindError:
        if status in {401, 403}:
            advice = (
                "It may not exist, or be gated, private or blocked on this network. If it is gated, accept its terms "
                "on the hub, then set HF_TOKEN or run “hf auth login”."
            )
        elif status == 429:
            advice = "Its rate limit was reached. Try again in five minutes; setting HF_TOKEN raises the limit."
        else:
            advice = "Check the model's name and revision." if status == 404 else "Try again later."
        return TabmindError(f"The hub refused {self.source} (HTTP {status}). {advice}")

    def stat(self, path: str) -> Listed | None:
        return retrying(lambda: self._stat(path))

    def _stat(self, path: str) -> Listed | None:
        try:
            metadata = hub.get_hf_file_metadata(self.url(path), timeout=30)
        except Exception as error:  # its HTTP library, and so its errors, differ between versions
            response = getattr(error, "response", None)
            if response is None:
                raise self.unreachable(error) from error
            if response.status_code == 404 and response.headers.get("X-Error-Code") in {None, "EntryNotFound"}:
                return None
            raise self.failure(response.status_code, response.headers) from error
        # A large file's ETag is its SHA-256. A small one's is git's SHA-1.
        sha256 = metadata.etag if re.fullmatch(r"[0-9a-f]{64}", metadata.etag or "") else None
        return Listed(metadata.size or 0, sha256, metadata.commit_hash)


Origin = LocalOrigin | UrlOrigin


def origin_of(source: str, revision: str | None) -> Origin:
    if is_url(source):
        return UrlOrigin(source)
    return LocalOrigin(Path(source)) if Path(source).is_absolute() else HubOrigin(source, revision)
