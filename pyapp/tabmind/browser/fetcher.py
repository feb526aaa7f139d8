"""Makes a variant's files whole in the browser's storage."""

import asyncio

from pyodide.ffi import create_proxy

from tabmind.browser.bridge import Cancelled, JsError, JsObject, explain
from tabmind.browser.control import Control
from tabmind.browser.shelf import Record, Shelf, bytes_present
from tabmind.browser.site import Site
from tabmind.errors import TabmindError
from tabmind.loading.offer import Offer
from tabmind.loading.plan import no_room
from tabmind.manifest import Manifest, ModelFile, Precision


class Fetcher:
    def __init__(self, host: JsObject, site: Site, shelf: Shelf, control: Control) -> None:
        self._host, self._site, self._shelf, self._control = host, site, shelf, control

    async def fetch(self, record: Record, precision: Precision) -> Record:
        """The record that comes back lists the variant, and is a new one if the site's model has changed."""
        name = record.offer.name
        if manifest := record.manifests.get(precision):
            await self._shelf.store.dropDamaged(name, False)
            if bytes_present(manifest, await self._shelf.sizes(name)) == manifest.size:
                await self._shelf.save(record)
                return record
        record = await self._newest(record, precision)
        try:
            await self._download_all(record, precision)
        except _NotDownloaded as failure:
            tried = record.manifests[precision]
            try:
                record = await self._newest(record, precision)
            except TabmindError:
                raise failure from None
            if record.manifests[precision] == tried:
                raise
            await self._download_all(record, precision)
        return record

    async def _newest(self, record: Record, precision: Precision) -> Record:
        await self._site.prepare(record.offer, precision, self._control)
        offers = await self._site.offers(patient=True)
        fresh = next((offer for offer in offers if offer.name == record.offer.name), record.offer)
        if fresh.version != record.offer.version:
            record = Record(fresh)
        record.manifests[precision] = await self._site.manifest(record.offer, precision)
        return record

    async def _download_all(self, record: Record, precision: Precision) -> None:
        name, manifest = record.offer.name, record.manifests[precision]
        await self._shelf.prune(await self._shelf.save(record))
        missing = manifest.size - bytes_present(manifest, await self._shelf.sizes(name, with_partial=True))
        if missing and not await self._shelf.store.hasRoom(name, missing):
            raise TabmindError(no_room(name, missing))
        sizes = await self._shelf.sizes(name)
        done = bytes_present(manifest, sizes)
        for file in manifest.files:
            if sizes.get(file.sha256) != file.size:
                await self._download(record.offer, manifest, file, done)
                done += file.size

    async def _download(self, offer: Offer, manifest: Manifest, file: ModelFile, before: int) -> None:
        control, arrived = self._control, 0

        def report(done: int, hindrance: str = "") -> None:
            nonlocal arrived
            arrived = done
            control.report(hindrance or "Downloading", before + done, manifest.size, "bytes", pausable=True)

        with create_proxy(report) as progress:
            while not control.stop.is_set():
                aborter, url = self._host.newAbortController(), self._site.url(offer, file)
                work = asyncio.ensure_future(
                    self._host.download(offer.name, url, file.size, file.sha256, progress, aborter.signal)
                )
                await control.until(control.pause, work)
                interrupted = not work.done()
                aborter.abort()
                try:
                    await work
                    return
                except JsError as error:
                    if not interrupted:
                        raise _NotDownloaded(f"Could not download {file.path}: {explain(error)}") from error
                if not control.stop.is_set():
                    control.report("Paused", before + arrived, manifest.size, "bytes", pausable=True, paused=True)
                    await control.sit_out_pause()
        raise Cancelled


class _NotDownloaded(TabmindError):
    pass
