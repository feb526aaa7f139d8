"""What each command does. `cli` imports this only once it has a command to run."""

import os
from argparse import Namespace
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from tabmind.errors import TabmindError
from tabmind.manifest import PRECISIONS
from tabmind_export.folder import require_vacant, staged
from tabmind_server import serving
from tabmind_server.http.guard import HOST, Access
from tabmind_server.models import exporting, store
from tabmind_server.models.config import choose, load_config, resolve_source
from tabmind_server.models.entries import Entry
from tabmind_server.models.inspection import check_exportable
from tabmind_server.models.offers import offer_of
from tabmind_server.models.prepare import PULL, is_done, prepare
from tabmind_server.models.store import StoredModel
from tabmind_server.site.static import WeightHosting, build_site, weights_folder
from tabmind_server.terminal import progress_bar


def _entries(options: Namespace) -> dict[str, Entry]:
    return choose(load_config(options.config), options.model)


def _models_or_default(options: Namespace) -> list[StoredModel]:
    models = [StoredModel(name, entry) for name, entry in _entries(options).items()]
    return models if options.model else models[:1]


def serve(options: Namespace) -> None:
    host = HOST if options.host in {None, "", "localhost"} else options.host
    key = (options.api_key or os.environ.get("TABMIND_API_KEY", "")).strip()
    access = Access(host, key, https=bool(options.certificate))
    certificate = options.certificate, options.certificate_key
    serving.serve(options.port, _entries(options), access, *certificate, all_required=bool(options.model))


def build(options: Namespace) -> None:
    hosting = WeightHosting(options.weights_url, options.weights_from_hub)
    # The other variants have shards of their own, which the hub doesn't hold.
    precisions = options.variant or (PRECISIONS[:1] if hosting.from_source and not hosting.url else PRECISIONS)
    with progress_bar() as report:
        build_site(
            options.out,
            _models_or_default(options),
            precisions,
            hosting,
            report,
            python_packages=options.python_packages,
        )
    print(f"Wrote the site to {options.out}. Put it on any HTTPS host.")
    if not options.python_packages:
        print("Its python tool has numpy. --python-packages adds pandas and matplotlib.")
    if hosting.url:
        print(f"Put the contents of {weights_folder(options.out)} at {hosting.url}, with CORS allowed for the site.")


def export(options: Namespace) -> None:
    source = resolve_source(options.model, Path())
    require_vacant(options.out)
    check_exportable(source, options.revision)
    with progress_bar() as report, staged(options.out) as stage:
        result = exporting.export(source, stage, report, revision=options.revision, fast=options.fast)
    print(
        f"Wrote {options.out}: {decimal(result['size'])} in {result['seconds']:.0f} s. Against the source model, "
        f"mean KL is {result['mean_kl']:.3f} and the top token agrees {result['top_token_agreement']:.0%} of the time."
    )


def models(options: Namespace) -> None:
    table = Table("Model", "Download", "Licence", "Can", "State", "On disk", box=None)
    entries = choose(load_config(options.config), [])
    for name, entry in entries.items():
        model = StoredModel(name, entry)
        try:
            offer = offer_of(model)
        except TabmindError as error:
            table.add_row(name, "", entry.licence, "", str(error), decimal(store.bytes_on_disk(name)))
            continue
        variant = offer.variants["q4f16"]
        traits = ", ".join(["chat", *["think"] * offer.thinks, *["call tools"] * offer.calls_tools])
        state = "ready" if is_done(model, PULL) else "to export" if offer.export else "to fetch"
        label = name + " (default)" * (name == next(iter(entries)))
        size = "~" * (not variant.exact) + decimal(variant.size)
        table.add_row(label, size, entry.licence, traits, state, decimal(store.bytes_on_disk(name)))
    for name in sorted(store.stored_names() - entries.keys()):
        table.add_row(name, "", "", "", "from --model", decimal(store.bytes_on_disk(name)))
    console = Console(markup=False, emoji=False)
    console.width = console.width if console.is_terminal else 160
    console.print(table)


def pull(options: Namespace) -> None:
    for model in _models_or_default(options):
        with progress_bar() as report:
            prepare(model, PULL, report)
            for precision in options.variant:
                prepare(model, precision, report)
        print(f"{model.name} is ready.")


def remove(options: Namespace) -> None:
    config, stored = load_config(options.config), store.stored_names()
    for given in options.model:
        name = given if given in stored else next(iter(choose(config, [given])))
        if name not in stored:
            raise TabmindError(f"Nothing of {name} is stored here. “tabmind models” lists what is.")
        size = store.bytes_on_disk(name)
        store.remove(name)
        print(f"Removed {name}, which freed {decimal(size)}.")
