"""Carries out the page's commands, one at a time. Only `cancel` and `stop` jump the queue."""

import asyncio
import json
import traceback
from collections.abc import Awaitable, Callable
from typing import Any

from tabmind.browser.bridge import Cancelled, JsError, JsObject, as_json, explain
from tabmind.browser.loader import Loader, Running, Wishes, plan_for
from tabmind.browser.notices import Choice, Choices, Loading, Parked, ReplyFailed, Unloaded
from tabmind.browser.shelf import Record, Shelf, bytes_present, current
from tabmind.browser.site import Site
from tabmind.chat import ReplyOptions
from tabmind.errors import TabmindError
from tabmind.events import GenerationEnd
from tabmind.loading.offer import Offer
from tabmind.loading.plan import Device
from tabmind.messages import Message
from tabmind.stopwatch import Stopwatch


class Worker:
    def __init__(self, host: JsObject) -> None:
        self._host = host
        self._site = Site(host)
        self._shelf = Shelf(host.store)
        self._turn = asyncio.Lock()
        self._served: list[Offer] | None = None
        self._running: Running | None = None
        self._wanted: tuple[str, Wishes] | None = None  # the model to bring back for the next reply
        self._cancels = self._stops = 0
        self._cancelled: Callable[[], bool] = lambda: False  # of the command being carried out

    async def handle(self, text: str) -> None:
        fields = json.loads(text)
        name = fields.pop("type")
        if name == "stop":
            self._stops += 1
        elif name == "cancel":
            self._cancels += 1
            self._host.abortWaiting()
        else:
            cancels, stops = self._cancels, self._stops
            commands: dict[str, Callable[..., Awaitable[object]]] = {
                "start": self._start,
                "list": self._list,
                "load": self._load,
                "unload": self._unload,
                "park": self._park,
                "delete": self._delete,
                "reply": self._reply,
            }
            async with self._turn:
                self._cancelled = lambda: self._cancels > cancels or (name == "reply" and self._stops > stops)
                try:
                    await commands[name](**fields)
                except Exception as error:
                    if not isinstance(error, TabmindError):
                        traceback.print_exc()
                    self._tell(ReplyFailed(explain(error)) if name == "reply" else Unloaded(explain(error)))

    def _tell(self, event: object) -> None:
        self._host.tell(as_json(event))

    async def _device(self) -> Device:
        return Device(**json.loads(await self._host.describeDevice()))

    async def _records(self) -> dict[str, Record]:
        """The site's models, then those that only this browser still has."""
        stored = await self._shelf.records()
        served = {offer.name: current(offer, stored.get(offer.name)) for offer in self._served or []}
        for name, record in stored.items():
            served.setdefault(name, record)
        return served

    async def _list(self, wishes: dict[str, dict[str, Any]], refresh: bool = True) -> list[Choice]:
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

    async def _start(self, wishes: dict[str, dict[str, Any]], last_model: str | None) -> None:
        """List the models, and load the last one again if that needs no download."""
        if not any(choice.stored and choice.offer.name == last_model for choice in await self._list(wishes)):
            self._tell(Unloaded())
        elif last_model and await self._host.gpuIsTaken():
            self._wanted = last_model, Wishes(**wishes.get(last_model, {}))
            self._tell(Parked(last_model))
        elif last_model:
            await self._load(last_model, wishes.get(last_model, {}))

    async def _load(self, model: str, wishes: dict[str, Any]) -> None:
        await self._release()
        self._wanted = None
        try:
            await self._bring(model, Wishes(**wishes))
        except Cancelled:
            self._tell(Unloaded())
        except (TabmindError, JsError) as error:
            self._tell(Unloaded(explain(error), model))

    async def _bring(self, model: str, wishes: Wishes) -> Running:
        def report(*progress: Any, **named: Any) -> None:
            self._tell(Loading(model, *progress, **named))

        record = (await self._records()).get(model)
        if record is None:
            raise TabmindError(f"{model} is no longer available here. Choose another model.")
        report("Waiting for another tab" if await self._host.gpuIsTaken() else "Preparing")
        try:
            if self._cancelled() or not await self._host.takeGpu():
                raise Cancelled
            device = await self._device()
            loader = Loader(self._host, self._site, self._shelf, device, record, wishes, report, self._cancelled)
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

    async def _unload(self) -> None:
        await self._release()
        self._wanted = None
        self._tell(Unloaded())

    async def _park(self) -> None:
        if self._running:
            name = self._running.offer.name
            await self._release()
            self._tell(Parked(name))

    async def _delete(self, model: str) -> None:
        if self._wanted and self._wanted[0] == model:
            await self._unload()
        await self._shelf.store.remove(model)

    async def _reply(
        self, messages: list[dict[str, Any]], sampling: dict[str, Any], thinking: bool, system_prompt: str | None
    ) -> None:
        if self._wanted is None:
            raise TabmindError("Load a model first.")
        try:
            running = self._running or await self._bring(*self._wanted)
        except Exception as error:
            self._tell(Parked(self._wanted[0]))
            if not isinstance(error, Cancelled):
                raise
            self._tell(GenerationEnd("cancelled", Stopwatch(0).stats(), Message("assistant", "")))
            return
        history = [*running.offer.opening(system_prompt), *(Message(**message) for message in messages)]
        settings = running.notice.defaults.updated(sampling)
        try:
            async for event in running.chat.reply(history, settings, ReplyOptions(thinking), cancelled=self._cancelled):
                self._tell(event)
        except JsError as error:
            await self._park()
            raise TabmindError(f"The model stopped: {explain(error)} Send again to restart it.") from error
