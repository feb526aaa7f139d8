"""`tabmind build`: the app and its models as plain files."""

import logging
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from tabmind.documents import embedding
from tabmind.errors import TabmindError
from tabmind.loading import known_answers
from tabmind.loading.offer import Offer
from tabmind.manifest import MANIFEST, Precision, manifest_name
from tabmind_export.folder import staged
from tabmind_export.progress import Progress, Report
from tabmind_server.models.embedder import StoredEmbedder
from tabmind_server.models.offers import listing, offer_of
from tabmind_server.models.origins import LocalOrigin
from tabmind_server.models.prepare import KNOWN_ANSWERS, prepare
from tabmind_server.models.store import StoredModel
from tabmind_server.site.assets import build_assets
from tabmind_server.site.cache import write_file
from tabmind_server.site.wheels import Distribution

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WeightHosting:
    """Where the page gets shards from, if not from the site."""

    url: str | None = None
    from_source: bool = False


def weights_folder(out: Path) -> Path:
    return out.resolve().with_name(f"{out.resolve().name}-weights")


def build_site(
    out: Path,
    models: Sequence[StoredModel],
    precisions: Sequence[Precision],
    hosting: WeightHosting,
    report: Report,
    *,
    python_packages: bool,
) -> None:
    for model in models:
        if hosting.from_source and (isinstance(model.origin, LocalOrigin) or model.facts.kind == "safetensors"):
            raise TabmindError(
                f"{model.name} has no published q4f16 weights that a browser could fetch. "
                "Use --weights-url, or upload its export to the hub and name that repository."
            )
    with ExitStack() as stack:
        site = stack.enter_context(staged(out))
        weights = stack.enter_context(staged(weights_folder(out))) if hosting.url else site / "models"
        for path, content in build_assets(report).items():
            write_file(site / path, content)
        if python_packages:
            for path, wheel in Distribution().wheels().items():
                write_file(site / path, wheel.fetch(report).read_bytes())
        offers = [_write_model(model, precisions, site / "models", weights, hosting, report) for model in models]
        write_file(site / "models.json", listing(offers))
        _write_embedder(site / "models" / embedding.NAME, report)


def _write_embedder(folder: Path, report: Report) -> None:
    model = StoredEmbedder()
    try:
        model.fetch_all(report)
    except TabmindError as error:
        log.warning("The site will search documents by keywords only, as it lacks %s. %s", model.name, error)
        return
    write_file(folder / MANIFEST, embedding.MANIFEST.to_json().encode())
    for file in embedding.MANIFEST.files:
        write_file(folder / file.path, model.locate(file.path).read_bytes())


def _write_model(
    model: StoredModel,
    precisions: Sequence[Precision],
    small_files: Path,
    weights: Path,
    hosting: WeightHosting,
    report: Report,
) -> Offer:
    prepare(model, KNOWN_ANSWERS, report)
    folder = small_files / model.name
    write_file(folder / known_answers.FILE, model.known_answers.read_bytes())
    urls = {}
    for precision in precisions:
        prepare(model, precision, report)
        manifest = model.require_manifest(precision)
        write_file(folder / manifest_name(precision), manifest.to_json().encode())
        report(Progress(f"Copying {model.name} ({precision})"))
        for file in manifest.files:
            is_shard = file.path in manifest.shards
            if is_shard and hosting.from_source and model.is_mirrored(file.path):
                urls[file.path] = model.remote().url(file.path)
                continue
            if is_shard and hosting.url:
                urls[file.path] = f"{hosting.url.rstrip('/')}/{model.name}/{quote(file.path)}"
            target = (weights / model.name if is_shard else folder) / file.path
            if not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(model.locate(file.path), target)
    offer = offer_of(model)
    variants = {precision: offer.variants[precision] for precision in precisions}
    return replace(offer, variants=variants, has_server=False, shard_urls=urls)
