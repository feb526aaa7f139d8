"""Which model this tab runs: listing, loading, handing over and deleting."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from tabmind.browser.bridge import Cancelled, JsError, JsObject, explain
from tabmind.browser.loader import Loader, Running, Wishes, plan_for
from tabmind.browser.notices import Choice, Choices, Loading, Parked, Unloaded
from tabmind.browser.shelf import Record, Shelf, bytes_present, current
from tabmind.browser.site import Site
from tabmind.errors import TabmindError
from tabmind.loading.offer import Offer
from tabmind.loading.plan import Device


class Models:
    def __init__(self, host: JsObject, tell: Callable[[object], None]) -> None:
        self._host, self._tell = host, tell
        self._site = Site(host)
        self._shelf = Shelf(host.store)
        self._served: list[Offer] | None = None
        self._running: Running | None = None
        self._wanted: tuple[str, Wishes] | None = None  # the model to bring back for the next reply

    @property
    def loaded(self) -> Running | None:
        return self._running

    async def running(self, stop: asyncio.Event, context: int | None = None) -> Running:
        """The model is loaded again if a chat wants more `context` than it has, or was last asked for."""
        if self._wanted is None:
            raise TabmindError("Load a model first.")
        name, wishes = self._wanted
        if context and context > max(wishes.context or 0, self._running.notice.capacity if self._running else 0):
            await self._release()
            self._wanted = name, replace(wishes, context=context)
        try:
            return self._running or await self._bring(stop, *self._wanted)
        except Exception:
            self._tell(Parked(self._wanted[0]))
            raise

    async def _device(self) -> Device:
        return Device(**json.loads(await self._host.describeDevice()))

    async def _records(self) -> dict[str, Record]:
        """The site's models, then those that only this browser still has."""
        stored = await self._shelf.records()
        served = {offer.name: current(offer, stored.get(offer.name)) for offer in self._served or []}
        for name, record in stored.items():
            served.setdefault(name, record)
        return served

    async def list_choices(self, wishes: dict[str, dict[str, Any]], refresh: bool = True) -> list[Choice]:
        if refresh:
            try:
                self._served = await self._site.offers()
            except TabmindError:
                self._served = None
        device, choices = await self._device(), []
        for name, record in (await self._records()).items():
            sizes = await self._shelf.sizes(name)
            plan = plan_for(record, device, Wishes(**wishes.get(name, {})), sizes)
            manifest = record.manifests.get(plan.precision)
            stored = manifest is not None and bytes_present(manifest, sizes) == manifest.size
            choices.append(Choice(record.offer, plan, stored, await self._shelf.store.bytesUsed(name)))
        self._tell(Choices(choices, online=self._served is not None))
        return choices

    async def start(self, stop: asyncio.Event, wishes: dict[str, dict[str, Any]], last_model: str | None) -> None:
        """List the models, and load the last one again if that needs no download."""
        if not any(choice.stored and choice.offer.name == last_model for choice in await self.list_choices(wishes)):
            self._tell(Unloaded())
        elif last_model and await self._host.gpuIsTaken():
            self._wanted = last_model, Wishes(**wishes.get(last_model, {}))
            self._tell(Parked(last_model))
        elif last_model:
            await self.load(stop, last_model, wishes.get(last_model, {}))

    async def load(self, stop: asyncio.Event, model: str, wishes: dict[str, Any]) -> None:
        await self._release()
        self._wanted = None
        try:
            await self._bring(stop, model, Wishes(**wishes))
        except Cancelled:
            self._tell(Unloaded())
        except (TabmindError, JsError) as error:
            self._tell(Unloaded(explain(error), model))

    async def _bring(self, stop: asyncio.Event, model: str, wishes: Wishes) -> Running:
        def report(*progress: Any, **named: Any) -> None:
            self._tell(Loading(model, *progress, **named))

        record = (await self._records()).get(model)
        if record is None:
            raise TabmindError(f"{model} is no longer available here. Choose another model.")
        report("Waiting for another tab" if await self._host.gpuIsTaken() else "Preparing")
        try:
            if stop.is_set() or not await self._host.takeGpu():
                raise Cancelled
            device = await self._device()
            loader = Loader(self._host, self._site, self._shelf, device, record, wishes, report, stop.is_set)
            self._running = await loader.load()
        except BaseException:
            self._host.releaseGpu()
            raise
        self._wanted = model, wishes
        self._tell(self._running.notice)
        return self._running

    async def _release(self) -> None:
        running, self._running = self._running, None
        if running:
            try:
                await running.engine.close()
            finally:
                self._host.releaseGpu()

    async def unload(self) -> None:
        await self._release()
        self._wanted = None
        self._tell(Unloaded())

    async def park(self) -> None:
        if self._running:
            name = self._running.offer.name
            await self._release()
            self._tell(Parked(name))

    async def delete(self, model: str) -> None:
        if self._wanted and self._wanted[0] == model:
            await self.unload()
        await self._shelf.store.remove(model)
