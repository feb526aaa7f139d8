"""Which model this tab runs: listing, loading, handing over and deleting."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from tabmind.browser.bridge import Cancelled, JsError, JsObject, explain
from tabmind.browser.control import Control
from tabmind.browser.loader import Loader, Running, Wishes, plan_for
from tabmind.browser.notices import Choice, Choices, Parked, Unloaded
from tabmind.browser.shelf import Record, Shelf, bytes_present, current
from tabmind.browser.site import Site
from tabmind.errors import InvalidNumbers, TabmindError
from tabmind.loading.offer import Offer
from tabmind.loading.plan import Device
from tabmind.loading.setbacks import Setbacks


@dataclass
class _Wanted:
    """The model to bring back for the next reply."""

    name: str
    wishes: Wishes
    setbacks: Setbacks = field(default_factory=Setbacks)


class Models:
    def __init__(self, host: JsObject, tell: Callable[[object], None], is_awaited: Callable[[], bool]) -> None:
        self._host, self._tell, self._is_awaited = host, tell, is_awaited
        self._site = Site(host)
        self._shelf = Shelf(host.store)
        self._served: list[Offer] | None = None
        self._running: Running | None = None
        self._wanted: _Wanted | None = None
        self._loading: Control | None = None

    @property
    def loaded(self) -> Running | None:
        return self._running

    async def running(self, stop: asyncio.Event, context: int | None = None) -> Running:
        """The model is loaded again if a chat wants more `context` than it has, or was last asked for."""
        wanted = self._wanted
        if wanted is None:
            raise TabmindError("Load a model first.")
        if context and context > max(wanted.wishes.context or 0, self._running.plan.context if self._running else 0):
            await self._release()
            wanted.wishes = replace(wanted.wishes, context=context)
        if self._running and self._running.engine.isFaulty():  # as after the computer has slept
            await self._release()
        try:
            return self._running or await self._bring(stop, wanted)
        except Exception as error:
            if not isinstance(error, Cancelled):
                wanted.setbacks = Setbacks()  # the step down may be what failed, if it needs a download
            self._tell(Parked(wanted.name))
            raise

    async def recover(self, error: Exception) -> str:
        """After a fault during a reply: let the model go, settle how it comes back, and say so."""
        failed, wanted = self._running, self._wanted
        cause = "It produced invalid numbers" if isinstance(error, InvalidNumbers) else explain(error).rstrip(".")
        assert failed and wanted
        await self._release()
        self._tell(Parked(wanted.name))
        if not isinstance(error, InvalidNumbers):
            setbacks = wanted.setbacks.after_stop(failed.plan, cause)
        elif await self._shelf.is_sound(wanted.name, failed.manifest):
            setbacks = wanted.setbacks.without(failed.plan, cause)
        else:
            return "The model's stored files were damaged. They are downloaded again when you continue."
        record = (await self._records()).get(wanted.name, Record(failed.offer))
        plan = plan_for(record, await self._device(), wanted.wishes, await self._shelf.sizes(wanted.name), setbacks)
        change = ""
        if not plan.obstacle and plan.precision not in setbacks.failed:
            wanted.setbacks = setbacks
            if (plan.precision, plan.context) != (failed.plan.precision, failed.plan.context):
                change = f", on {plan.label} with a context of {plan.context:,} tokens"
        return f"The model stopped. {cause}. It starts again when you continue{change}."

    def uses(self, model: str) -> bool:
        return model in {self._wanted and self._wanted.name, self._loading and self._loading.model}

    def pause(self) -> None:
        if self._loading:
            self._loading.pause.set()

    def resume(self) -> None:
        if self._loading:
            self._loading.resume.set()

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
                self._served = await self._site.offers(patient=False)
            except TabmindError:
                self._served = None
        device, choices = await self._device(), []
        for name, record in (await self._records()).items():
            sizes = await self._shelf.sizes(name, with_partial=True)
            plan = plan_for(record, device, Wishes(**wishes.get(name, {})), sizes, Setbacks())
            manifest = record.manifests.get(plan.precision)
            stored = manifest is not None and bytes_present(manifest, await self._shelf.sizes(name)) == manifest.size
            missing = plan.size - (bytes_present(manifest, sizes) if manifest else 0)
            choices.append(Choice(record.offer, plan, stored, await self._shelf.store.bytesUsed(name), missing))
        self._tell(Choices(choices, online=self._served is not None))
        return choices

    async def start(self, stop: asyncio.Event, wishes: dict[str, dict[str, Any]], last_model: str | None) -> None:
        """List the models, and load the last one again if that needs no download."""
        if not any(choice.stored and choice.offer.name == last_model for choice in await self.list_choices(wishes)):
            self._tell(Unloaded())
        elif last_model and await self._host.gpuIsTaken():
            self._wanted = _Wanted(last_model, Wishes(**wishes.get(last_model, {})))
            self._tell(Parked(last_model))
        elif last_model:
            await self.load(stop, last_model, wishes.get(last_model, {}))

    async def load(self, stop: asyncio.Event, model: str, wishes: dict[str, Any]) -> None:
        await self._release()
        self._wanted = None
        try:
            await self._bring(stop, _Wanted(model, Wishes(**wishes)))
        except Cancelled:
            self._tell(Unloaded())
        except (TabmindError, JsError) as error:
            self._tell(Unloaded(explain(error), model))

    async def _bring(self, stop: asyncio.Event, wanted: _Wanted) -> Running:
        control = self._loading = Control(wanted.name, self._tell, stop, self._is_awaited)
        try:
            control.proceed("Preparing")
            record = (await self._records()).get(wanted.name)
            if record is None:
                raise TabmindError(f"{wanted.name} is no longer available here. Choose another model.")
            device = await self._device()
            loader = Loader(
                self._host, self._site, self._shelf, device, record, wanted.wishes, wanted.setbacks, control
            )
            self._running = await loader.load()
        except TabmindError as error:
            if stop.is_set():  # Cancel breaks off a request to the site
                raise Cancelled from error
            raise
        finally:
            self._loading = None
        self._wanted, wanted.setbacks = wanted, loader.setbacks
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
        if self._running and await self._host.gpuIsWanted():  # the other tab may have given up by now
            name = self._running.offer.name
            await self._release()
            self._tell(Parked(name))

    async def delete(self, model: str) -> None:
        await self._shelf.store.remove(model)
