"""The models that this browser has stored, and what it has learnt about running them."""

import json
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace

from tabmind.browser.bridge import JsError, JsObject
from tabmind.errors import TabmindError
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
        """A damaged one is left out. Its model's files stay, and count again once the site has listed them."""
        found = filter(None, map(_read, await self.store.readRecords()))
        return {record.offer.name: record for record in found}

    async def save(self, record: Record) -> Record:
        """Gives `record` back with the variants that another tab has stored meanwhile."""
        stored = (await self.records()).get(record.offer.name)
        if stored and stored.offer.version == record.offer.version:
            record = replace(record, manifests=stored.manifests | record.manifests)
        manifests = {precision: json.loads(manifest.to_json()) for precision, manifest in record.manifests.items()}
        fields = {"format": FORMAT, "offer": asdict(record.offer), "manifests": manifests, "verdicts": record.verdicts}
        with suppress(JsError):  # a full disk is no reason not to run a stored model, and a download reports it
            await self.store.writeRecord(record.offer.name, json.dumps(fields))
        return record

    async def sizes(self, name: str, *, with_partial: bool = False) -> dict[str, int]:
        """The size of each whole, checked file of a model, by its hash."""
        return dict(json.loads(await (self.store.allSizes if with_partial else self.store.checkedSizes)(name)))

    async def is_sound(self, name: str, manifest: Manifest) -> bool:
        """Hashes every file, and drops those that are damaged."""
        await self.store.dropDamaged(name, True)
        return bytes_present(manifest, await self.sizes(name)) == manifest.size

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
    return sum(size for file in manifest.files if (size := sizes.get(file.sha256, 0)) <= file.size)


def _read(text: str) -> Record | None:
    try:
        fields = json.loads(text)
        if fields["format"] != FORMAT:
            return None
        manifests = {name: Manifest.from_json(json.dumps(value)) for name, value in fields["manifests"].items()}
        return Record(Offer.from_fields(fields["offer"]), manifests, dict(fields["verdicts"]))
    except (ValueError, LookupError, TypeError, AttributeError, TabmindError):
        return None
