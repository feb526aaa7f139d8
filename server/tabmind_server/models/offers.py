"""Writes models.json."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from tabmind.loading.offer import FORMAT, Offer, Variant
from tabmind.manifest import PRECISIONS, Precision
from tabmind.messages import Message
from tabmind_server.models.exporting import export_cost
from tabmind_server.models.store import StoredModel


def offer_of(model: StoredModel) -> Offer:
    entry, facts, base = model.entry, model.facts, model.manifest("q4f16")
    return Offer(
        name=model.name,
        source=model.name if Path(entry.source).is_absolute() else entry.source,
        licence=entry.licence,
        credit=entry.credit,
        thinks=facts.thinks,
        calls_tools=facts.calls_tools,
        shape=facts.shape,
        variants={precision: _variant(model, precision) for precision in PRECISIONS},
        version=hashlib.sha256(repr(base.files).encode()).hexdigest()[:16] if base else None,
        export=export_cost(facts.shape) if facts.kind == "safetensors" and not base else None,
        has_server=True,
        shard_urls={},
        context=entry.context,
        prefill_batch=entry.prefill_batch,
        device=None if entry.device == "auto" else entry.device,
        sampling=entry.sampling,
        system_prompt=entry.system_prompt,
        initial_messages=tuple(Message(message.role, message.content) for message in entry.initial_messages),
    )


def _variant(model: StoredModel, precision: Precision) -> Variant:
    if manifest := model.manifest(precision):
        return Variant(manifest.size, exact=True)
    facts = model.facts
    estimate = facts.shape.estimated_bytes(precision)
    if facts.size and precision == "q4f16":
        return Variant(facts.size, exact=facts.kind == "tabmind")
    # A published export may be larger than ours would be, and its q4 variant shares those weights.
    excess = max((facts.size or 0) - facts.shape.estimated_bytes("q4f16"), 0) if precision == "q4" else 0
    return Variant(estimate + excess, exact=False)


def listing(offers: Iterable[Offer]) -> bytes:
    return json.dumps({"format": FORMAT, "models": [asdict(offer) for offer in offers]}).encode()
