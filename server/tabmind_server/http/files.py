"""Responses for files: types, ETags and compression."""

import gzip
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, Response

from tabmind_server.site.cache import cached_folder

# Not `mimetypes`: on Windows it reads the registry, which often calls JavaScript plain text.
_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".jinja": "text/plain",
    ".js": "text/javascript",
    ".json": "application/json",
    ".mjs": "text/javascript",
    ".png": "image/png",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
    ".wasm": "application/wasm",
    ".webmanifest": "application/manifest+json",
    ".woff2": "font/woff2",
    ".zip": "application/zip",
}
_COMPRESS_FROM_BYTES = 20_000


def media_type(path: str) -> str:
    return _TYPES.get(PurePosixPath(path).suffix, "application/octet-stream")


def file_response(request: Request, location: Path, path: str, etag: str, headers: Mapping[str, str]) -> Response:
    headers = {**headers, "ETag": f'"{etag}"'}
    if headers["ETag"] in request.headers.get("If-None-Match", ""):
        return Response(status_code=304, headers=headers)
    return FileResponse(location, headers=headers, media_type=media_type(path))


class AppFiles:
    """The app's own files. They are served from disk, where each is written once and compressed once."""

    def __init__(self, assets: Mapping[str, bytes]) -> None:
        self._folders = {path: _keep(content) for path, content in assets.items()}

    def endpoint(self, request: Request) -> Response:
        path = request.path_params["path"] or "index.html"
        if path not in self._folders:
            raise HTTPException(404)
        folder = self._folders[path]
        caching = "public, max-age=31536000, immutable" if path.startswith("app/") else "no-cache"
        headers = {"Cache-Control": caching, "Vary": "Accept-Encoding"}
        compress = "gzip" in request.headers.get("Accept-Encoding", "") and "Range" not in request.headers
        if compress and (folder / "gzip").exists():
            headers["Content-Encoding"] = "gzip"
            return file_response(request, folder / "gzip", path, f"{folder.name}-gzip", headers)
        return file_response(request, folder / "plain", path, folder.name, headers)


def _keep(content: bytes) -> Path:
    def fill(folder: Path) -> None:
        (folder / "plain").write_bytes(content)
        if len(content) >= _COMPRESS_FROM_BYTES:
            (folder / "gzip").write_bytes(gzip.compress(content, compresslevel=4))

    return cached_folder("assets", content, fill)
