"""From a chosen model to a working chat: download, take the GPU, start, and step down if need be."""

from dataclasses import dataclass, replace
from typing import Any

from tabmind.browser.bridge import Cancelled, JsError, JsObject, PageBackend, explain
from tabmind.browser.control import Control
from tabmind.browser.fetcher import Fetcher
from tabmind.browser.kv import KvStorage
from tabmind.browser.notices import Loaded
from tabmind.browser.shelf import Record, Shelf, bytes_present
from tabmind.browser.site import Site
from tabmind.browser.starter import Started, Starter, WrongNumbers
from tabmind.chat import Chat
from tabmind.decoding.cache import PrefixCache
from tabmind.decoding.saved import SavedCaches
from tabmind.errors import InvalidNumbers, TabmindError
from tabmind.loading.offer import Offer
from tabmind.loading.plan import Device, Plan, make_plan
from tabmind.loading.setbacks import Setbacks, is_out_of_memory
from tabmind.loading.shape import Shape
from tabmind.manifest import Manifest, Precision
from tabmind.model import Model


@dataclass(frozen=True)
class Wishes:
    """The user's choices. None leaves one to the plan."""

    device: Precision | None = None
    context: int | None = None


@dataclass(frozen=True)
class Running:
    offer: Offer
    manifest: Manifest
    plan: Plan
    chat: Chat
    saved: SavedCaches
    engine: JsObject
    notice: Loaded
    bytes: int  # of the weights and the KV cache


def plan_for(record: Record, device: Device, wishes: Wishes, sizes: dict[str, int], setbacks: Setbacks) -> Plan:
    verdicts = {**record.verdicts.get(device.adapter or "", {}), **setbacks.failed}
    return make_plan(
        record.offer,
        device,
        chosen=wishes.device,
        context=setbacks.context or wishes.context,
        failures={precision: fault for precision, fault in verdicts.items() if fault},
        stored_bytes={precision: bytes_present(manifest, sizes) for precision, manifest in record.manifests.items()},
    )


@dataclass
class Loader:
    host: JsObject
    site: Site
    shelf: Shelf
    device: Device
    record: Record
    wishes: Wishes
    setbacks: Setbacks
    control: Control

    async def load(self) -> Running:
        """On success, this tab holds the GPU's lock."""
        suspect_files = True
        while True:
            plan = await self._plan()
            fetcher = Fetcher(self.host, self.site, self.shelf, self.control)
            self.record = await fetcher.fetch(self.record, plan.precision)
            try:
                if running := await self._start(plan):
                    return running
            except (JsError, TabmindError) as error:
                if suspect_files and not is_out_of_memory(explain(error)):
                    suspect_files = False
                    if await self._files_were_bad(plan):
                        continue
                await self._step_down(plan, error)

    async def _plan(self) -> Plan:
        sizes = await self.shelf.sizes(self.record.offer.name, with_partial=True)
        plan = plan_for(self.record, self.device, self.wishes, sizes, self.setbacks)
        if plan.obstacle:
            raise TabmindError(plan.obstacle)
        if fault := self.setbacks.failed.get(plan.precision):  # the user or the site insists on it
            raise TabmindError(f"{fault} Try a smaller context or another device setting.")
        return plan

    async def _start(self, plan: Plan) -> Running | None:
        """None if the plan must be made again."""
        offer = self.record.offer
        trusted = (plan.precision, None) in self._verdicts.items() and self.setbacks == Setbacks()
        starter = Starter(self.host, offer, self.record.manifests[plan.precision], self.control, trusted)
        model = await starter.read_model()
        shape = Shape.from_config(model.config)
        if shape != offer.shape:  # the downloaded config overrules what the catalogue said
            self.record = replace(self.record, offer=replace(offer, shape=shape))
            return None
        known = await self._known_answers(plan.precision)
        self.control.proceed("Waiting for another tab" if await self.host.gpuIsTaken() else "Starting the model")
        if not await self.host.takeGpu():
            raise Cancelled
        try:
            started = await starter.start(plan, known)
        except BaseException:
            self.host.releaseGpu()
            raise
        if started.proven:
            await self._give_verdict(plan.precision, None)
        return self._running(plan, model, started)

    def _running(self, plan: Plan, model: Model, started: Started) -> Running:
        offer, manifest = self.record.offer, self.record.manifests[plan.precision]
        warnings = [
            "" if plan.precision == "q4f16" else plan.why,
            f"The context was cut to {plan.context:,} tokens to save memory." if self.setbacks.context else "",
            started.slowdown,
        ]
        defaults = model.defaults.updated(offer.sampling)
        notice = Loaded(offer.name, plan.label, " ".join(filter(None, warnings)), plan.context, model.thinks, defaults)
        size = manifest.size + plan.context * offer.shape.kv_bytes_per_token(plan.precision)
        backend = PageBackend(started.engine)
        cache = PrefixCache(backend, offer.prefill_batch)
        saved = SavedCaches(KvStorage(self.host.kv), backend, cache, model.prompts, manifest.to_json())
        return Running(offer, manifest, plan, Chat(model, cache), saved, started.engine, notice, size)

    async def _files_were_bad(self, plan: Plan) -> bool:
        self.control.proceed("Checking the stored files")
        return not await self.shelf.is_sound(self.record.offer.name, self.record.manifests[plan.precision])

    async def _step_down(self, plan: Plan, error: Exception) -> None:
        cause = explain(error)
        if isinstance(error, JsError):
            step = self.setbacks.smaller_than if is_out_of_memory(cause) else self.setbacks.without
            self.setbacks = step(plan, cause)
        elif isinstance(error, InvalidNumbers):
            self.setbacks = self.setbacks.without(plan, "it produced invalid numbers")
        elif isinstance(error, WrongNumbers):
            self.setbacks = self.setbacks.without(plan, cause)
            # An error may pass. Wrong numbers won't.
            await self._give_verdict(plan.precision, self.setbacks.failed[plan.precision])
        else:
            raise error

    @property
    def _verdicts(self) -> dict[Precision, str | None]:
        return self.record.verdicts.get(self.device.adapter or "", {})

    async def _known_answers(self, precision: Precision) -> dict[str, Any] | None:
        offer = self.record.offer
        if precision in self._verdicts or self.wishes.device or offer.device or precision == "cpu":
            return None
        try:
            await self.site.prepare(offer, "known-answers", self.control)
            return await self.site.known_answers(offer)
        except TabmindError:
            return None  # offline, say: no reason to distrust the GPU, and the next load checks it

    async def _give_verdict(self, precision: Precision, fault: str | None) -> None:
        verdicts = {**self.record.verdicts, self.device.adapter or "": {**self._verdicts, precision: fault}}
        self.record = await self.shelf.save(replace(self.record, verdicts=verdicts))
