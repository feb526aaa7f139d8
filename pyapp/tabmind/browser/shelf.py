"""The models that this browser has stored, and what it has learnt about running them."""

import json
from dataclasses import asdict, dataclass, field, replace

from tabmind.browser.bridge import JsObject
from tabmind.loading.offer import Offer
from tabmind.manifest import Manifest, Precision

FORMAT = 1


@dataclass
class Record:
    offer: Offer  # kept so that the model loads with no server
    manifests: dict[Precision, Manifest] = field(default_factory=dict)
    # By adapter, then precision: None for a passed known-answer check, else what went wrong.
    verdicts: dict[str, dict[Precision, str | None]] = field(default_factory=dict)


class Shelf:
    def __init__(self, store: JsObject) -> None:
        self.store = store

    async def records(self) -> dict[str, Record]:
        stored = (json.loads(text) for text in await self.store.readRecords())
        return {fields["offer"]["name"]: _record(fields) for fields in stored if fields["format"] == FORMAT}

    async def save(self, record: Record) -> None:
        manifests = {precision: json.loads(manifest.to_json()) for precision, manifest in record.manifests.items()}
        fields = {"format": FORMAT, "offer": asdict(record.offer), "manifests": manifests, "verdicts": record.verdicts}
        await self.store.writeRecord(record.offer.name, json.dumps(fields))

    async def sizes(self, name: str) -> dict[str, int]:
        """The size of each whole, checked file of a model, by its hash."""
        return dict(json.loads(await self.store.checkedSizes(name)))

    async def prune(self, record: Record) -> None:
        """Delete what earlier versions of the model left."""
        wanted = [file.sha256 for manifest in record.manifests.values() for file in manifest.files]
        await self.store.keepOnly(record.offer.name, json.dumps(wanted))


def current(offer: Offer, record: Record | None) -> Record:
    """What is known of `offer`: nothing, if its weights have changed since `record`."""
    if record is None or offer.version not in {None, record.offer.version}:
        return Record(offer)
    return replace(record, offer=replace(offer, version=record.offer.version))


def bytes_present(manifest: Manifest, sizes: dict[str, int]) -> int:
    return sum(file.size for file in manifest.files if sizes.get(file.sha256) == file.size)


def _record(fields: JsObject) -> Record:
    manifests = {precision: Manifest.from_json(json.dumps(value)) for precision, value in fields["manifests"].items()}
    return Record(Offer.from_fields(fields["offer"]), manifests, fields["verdicts"])
