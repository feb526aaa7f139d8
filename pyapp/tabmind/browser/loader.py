"""From a chosen model to a working chat: prepare, download, start, check, and step down if need be."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from pyodide.ffi import create_proxy

from tabmind.browser.bridge import Cancelled, JsError, JsObject, PageBackend, PageTokenizer, explain
from tabmind.browser.kv import KvStorage
from tabmind.browser.notices import Loaded
from tabmind.browser.shelf import Record, Shelf, bytes_present
from tabmind.browser.site import Site
from tabmind.chat import Chat
from tabmind.decoding.cache import PrefixCache
from tabmind.decoding.saved import SavedCaches
from tabmind.errors import TabmindError
from tabmind.loading import known_answers
from tabmind.loading.offer import Offer
from tabmind.loading.plan import Device, Plan, make_plan
from tabmind.loading.shape import Shape
from tabmind.manifest import TEXT_FILES, Manifest, ModelFile, Precision
from tabmind.model import Model
from tabmind.prompt.vocabulary import Vocabulary

_AS_PUBLISHED = "This model's graph runs as it was published, without the fast path, so replies are slower."
_UNCAPTURED = "Graph capture does not work on this GPU, so replies are slower."


@dataclass(frozen=True)
class Wishes:
    """The user's choices. None leaves one to the plan."""

    device: Precision | None = None
    context: int | None = None


@dataclass(frozen=True)
class Running:
    offer: Offer
    chat: Chat
    saved: SavedCaches
    engine: JsObject
    notice: Loaded
    bytes: int  # of the weights and the KV cache


class _WrongNumbers(TabmindError):
    pass


def plan_for(record: Record, device: Device, wishes: Wishes, sizes: dict[str, int], **failed_now: str) -> Plan:
    verdicts: dict[Any, str | None] = {**record.verdicts.get(device.adapter or "", {}), **failed_now}
    return make_plan(
        record.offer,
        device,
        chosen=wishes.device,
        context=wishes.context,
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
    report: Callable[..., None]
    cancelled: Callable[[], bool]

    async def load(self) -> Running:
        failed: dict[str, str] = {}
        while True:
            plan = plan_for(self.record, self.device, self.wishes, await self._sizes(), **failed)
            if plan.obstacle:
                raise TabmindError(plan.obstacle)
            manifest = await self._fetch(plan.precision)
            model = await self._read_model(manifest)
            shape = Shape.from_config(model.config)
            if shape != self.record.offer.shape:  # the downloaded config overrules what the catalogue said
                self.record = replace(self.record, offer=replace(self.record.offer, shape=shape))
                continue
            try:
                engine, slowdown = await self._start(manifest, plan)
                break
            except (JsError, _WrongNumbers) as error:
                fault = f"{plan.label} failed: {explain(error).rstrip('.')}."
                if self.wishes.device or self.record.offer.device:
                    raise TabmindError(f"{fault} Try a smaller context or another device setting.") from error
                failed[plan.precision] = fault
                # An error, such as too little memory, may pass. Wrong numbers won't.
                if isinstance(error, _WrongNumbers):
                    await self._give_verdict(plan.precision, fault)

        offer = self.record.offer
        defaults = model.defaults.updated(offer.sampling)
        warning = " ".join(filter(None, ["" if plan.precision == "q4f16" else plan.why, slowdown]))
        notice = Loaded(offer.name, plan.label, warning, plan.context, model.thinks, defaults)
        size = manifest.size + plan.context * offer.shape.kv_bytes_per_token(plan.precision)
        backend = PageBackend(engine)
        cache = PrefixCache(backend, offer.prefill_batch)
        saved = SavedCaches(KvStorage(self.host.kv), backend, cache, model.prompts, manifest.to_json())
        return Running(offer, Chat(model, cache), saved, engine, notice, size)

    async def _sizes(self) -> dict[str, int]:
        return await self.shelf.sizes(self.record.offer.name)

    def _proceed(self, step: str) -> None:
        if self.cancelled():
            raise Cancelled
        self.report(step)

    async def _fetch(self, precision: Precision) -> Manifest:
        record, sizes = self.record, await self._sizes()
        manifest = record.manifests.get(precision)
        if manifest and bytes_present(manifest, sizes) == manifest.size:
            await self.shelf.save(record)
            return manifest
        await self.site.prepare(record.offer, precision, self.report, self.cancelled)
        fresh = next((offer for offer in await self.site.offers() if offer.name == record.offer.name), record.offer)
        if fresh.version != record.offer.version:
            record = self.record = Record(fresh)
        manifest = record.manifests[precision] = await self.site.manifest(record.offer, precision)
        await self.shelf.save(record)
        done = bytes_present(manifest, sizes)
        for file in manifest.files:
            if sizes.get(file.sha256) != file.size:
                await self._download(manifest, file, done)
                done += file.size
        await self.shelf.prune(record)
        return manifest

    async def _download(self, manifest: Manifest, file: ModelFile, before: int) -> None:
        offer = self.record.offer
        progress = create_proxy(lambda done: self.report("Downloading", before + done, manifest.size, "bytes"))
        try:
            if self.cancelled():
                raise Cancelled
            await self.host.download(offer.name, self.site.url(offer, file), file.size, file.sha256, progress)
        except JsError as error:
            if self.cancelled():
                raise Cancelled from error
            raise TabmindError(f"Could not download {file.path}: {explain(error)}") from error
        finally:
            progress.destroy()

    async def _open(self, manifest: Manifest, path: str) -> JsObject:
        file = manifest.file(path)
        if file is None:
            raise TabmindError(f"{self.record.offer.name} has no {path}, which a chat model needs.")
        return await self.shelf.store.open(self.record.offer.name, file.sha256)

    async def _read_model(self, manifest: Manifest) -> Model:
        self._proceed("Reading the tokenizer")
        tokenizer = await self.host.readTokenizer(await self._open(manifest, "tokenizer.json"))
        vocabulary = Vocabulary(
            json.loads(tokenizer.addedTokens), tokenizer.unusedId, partial(PageTokenizer, tokenizer)
        )
        names = [name for name in TEXT_FILES if name != "tokenizer.json" and manifest.file(name)]
        return Model({name: await (await self._open(manifest, name)).text() for name in names}, vocabulary)

    async def _start(self, manifest: Manifest, plan: Plan) -> tuple[JsObject, str]:
        """The engine, and what to say if it is not on the fast path."""
        capture = plan.precision != "cpu" and manifest.graph != manifest.published_graph
        try:
            engine = await self._start_graph(manifest, manifest.graph, plan, capture=capture)
        except (JsError, _WrongNumbers):
            if not capture:
                raise
            slower = manifest.published_graph or manifest.graph
            engine = await self._start_graph(manifest, slower, plan, capture=False, remember=False)
        if not engine.meetsContract:
            return engine, _AS_PUBLISHED
        return engine, "" if engine.captured or plan.precision == "cpu" else _UNCAPTURED

    async def _start_graph(
        self, manifest: Manifest, graph: str, plan: Plan, *, capture: bool, remember: bool = True
    ) -> JsObject:
        self._proceed("Starting the model")
        files = self.host.newFileMap()
        for shard in manifest.shards:
            files.set(
                str(PurePosixPath(shard).relative_to(PurePosixPath(graph).parent)), await self._open(manifest, shard)
            )
        shape = self.record.offer.shape
        settings = {
            "precision": plan.precision,
            "capacity": plan.context,
            "capture": capture,
            "kvHeads": shape.num_key_value_heads,
            "headSize": shape.head_dim,
        }
        engine = await self.host.openEngine(await self._open(manifest, graph), files, json.dumps(settings))
        try:
            # A fallback's pass says nothing of the fast path, which the next load tries and checks again.
            if await self._check(PageBackend(engine), plan.precision) and remember:
                await self._give_verdict(plan.precision, None)
            self._proceed("Starting the model")
        except BaseException:
            await engine.close()
            raise
        return engine

    async def _check(self, backend: PageBackend, precision: Precision) -> bool:
        """Whether the known-answer check ran and passed. Without it, two steps still prove that the graph runs."""
        settled = precision in self.record.verdicts.get(self.device.adapter or "", {})
        overruled = self.wishes.device or self.record.offer.device
        known = None if settled or overruled or precision == "cpu" else await self._known_answers()
        if known is None:
            await backend.forward([0], 0)
            await backend.forward([0], 1)
            return False
        self._proceed("Checking the GPU's arithmetic")
        if await known_answers.deviation(backend, known) > known_answers.TOLERANCE:
            raise _WrongNumbers("your GPU gave wrong numbers in a known-answer check")
        return True

    async def _known_answers(self) -> dict[str, Any] | None:
        offer = self.record.offer
        try:
            await self.site.prepare(offer, "known-answers", self.report, self.cancelled)
            return await self.site.known_answers(offer)
        except TabmindError:
            return None  # offline, say: no reason to distrust the GPU, and the next load checks it

    async def _give_verdict(self, precision: Precision, fault: str | None) -> None:
        adapter = self.device.adapter or ""
        verdicts = {**self.record.verdicts, adapter: {**self.record.verdicts.get(adapter, {}), precision: fault}}
        self.record = replace(self.record, verdicts=verdicts)
        await self.shelf.save(self.record)
