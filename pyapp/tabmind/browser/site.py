"""Asking the site that served the page for its models."""

import asyncio
import json
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from tabmind.browser.bridge import Cancelled, JsError, JsObject
from tabmind.browser.control import Control
from tabmind.errors import TabmindError
from tabmind.loading import known_answers
from tabmind.loading.offer import FORMAT, Offer
from tabmind.manifest import Manifest, ModelFile, Precision, manifest_name

_POLL_SECONDS = 0.25
_HASTY_SECONDS = 5
_PATIENT_SECONDS = 60


class Site:
    def __init__(self, host: JsObject) -> None:
        self._host = host

    async def offers(self, *, patient: bool) -> list[Offer]:
        listing = await self._json("GET", "models.json", patient=patient)
        if listing.get("format") != FORMAT:
            raise TabmindError("This page is older than its server. Reload it.")
        return [Offer.from_fields(fields) for fields in listing["models"]]

    async def manifest(self, offer: Offer, precision: Precision) -> Manifest:
        return Manifest.from_json(
            json.dumps(await self._json("GET", f"models/{offer.name}/{manifest_name(precision)}"))
        )

    async def known_answers(self, offer: Offer) -> dict[str, Any]:
        return await self._json("GET", f"models/{offer.name}/{known_answers.FILE}")

    def url(self, offer: Offer, file: ModelFile) -> str:
        own = f"models/{offer.name}/{quote(file.path)}"
        return str(self._host.resolve(offer.shard_urls.get(file.path, own)))

    async def prepare(self, offer: Offer, task: str, control: Control) -> None:
        """Have the server make a variant or the known answers. A static site has them already."""
        if not offer.has_server:
            return
        path = f"api/models/{offer.name}/{task}"
        try:
            job = await self._json("POST", path)
            while job["state"] == "running" and not control.stop.is_set():
                control.report(**job["progress"])
                await asyncio.sleep(_POLL_SECONDS)
                job = await self._json("GET", path)
        finally:
            if control.stop.is_set():
                with suppress(TabmindError):
                    await self._json("DELETE", path, patient=False)
                raise Cancelled
        if job["state"] != "done":
            raise TabmindError(job["error"])

    async def _json(self, method: str, path: str, *, patient: bool = True) -> dict[str, Any]:
        try:
            answer = await self._host.request(method, path, _PATIENT_SECONDS if patient else _HASTY_SECONDS, patient)
        except JsError as error:
            raise TabmindError(
                "The server does not answer. Start it or check your connection, then try again."
            ) from error
        if answer.status != 200:
            cause = answer.text if answer.isPlainText else f"{path} is missing from this site (HTTP {answer.status})."
            raise TabmindError(cause)
        try:
            return dict(json.loads(answer.text))
        except (ValueError, TypeError) as error:
            raise TabmindError(f"The site sent something other than {path}. Is a login page in the way?") from error
