"""Fetching a file whose hash is known."""

import base64
import hashlib

import httpx

from tabmind.errors import TabmindError


def integrity(content: bytes, algorithm: str) -> str:
    return f"{algorithm}-{base64.b64encode(hashlib.new(algorithm, content).digest()).decode()}"


def fetch_pinned(name: str, url: str, pinned: str, advice: str) -> bytes:
    """`pinned` is a subresource integrity, such as `sha256-…`."""
    try:
        content = httpx.get(url, follow_redirects=True, timeout=120).raise_for_status().content
    except httpx.HTTPError as error:
        raise TabmindError(f"Could not fetch {name}: {error}\n{advice}") from error
    if integrity(content, pinned.partition("-")[0]) != pinned:
        raise TabmindError(f"{name} does not match its pinned hash, so it was not used.")
    return content
