"""Sets up Tabmind and one peer in one browser, and runs the measures."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Error, sync_playwright

from tabmind.errors import TabmindError
from tabmind.loading.plan import LABELS
from tabmind_bench import measures
from tabmind_bench.browser import find_browser, launch_options
from tabmind_bench.contenders import Peer, Tabmind
from tabmind_bench.genai_export import LATEST, export_with_genai
from tabmind_bench.gguf_export import export_gguf
from tabmind_bench.hosting import PEERS, hosted, peer_app
from tabmind_bench.results import summarise
from tabmind_export.progress import Progress, Report
from tabmind_server.http.app import create_app
from tabmind_server.models.prepare import PULL, prepare
from tabmind_server.models.store import StoredModel
from tabmind_server.site.assets import build_assets
from tabmind_server.site.cache import cached_folder

_DESCRIBE_ADAPTER = """async () => {
  const adapter = await navigator.gpu?.requestAdapter({powerPreference: "high-performance"});
  if (!adapter) return null;
  const {vendor, architecture, description, isFallbackAdapter} = adapter.info;
  const name = [vendor, architecture, description].filter(Boolean).join(" ");
  return {name, software: isFallbackAdapter || /swiftshader|llvmpipe/i.test(name)};
}"""


def beside_transformers(model: StoredModel, rounds: int, report: Report) -> dict[str, Any]:
    def export(folder: Path) -> None:
        export_with_genai(model.entry.source, folder, report)

    with _stage(model, ["@huggingface/transformers", "onnxruntime-web"], f"genai-{LATEST}", export, report) as stage:
        ours, open_peer, facts = stage
        adapter = ours.page.evaluate(_DESCRIBE_ADAPTER)
        if ours.backend != LABELS["q4f16"]:
            raise TabmindError(
                f"The benchmark needs WebGPU with shader-f16, and got {ours.backend}. "
                "Set TABMIND_BROWSER to another browser, or use --cpu."
            )
        peer = open_peer("transformers-page.js")
        peer.say("Hello.", 2)
        ours.install_probe()
        peer.install_probe()
        measured = {"decode": measures.decode(ours, peer, rounds, report)}
        steps = {"tabmind": ours.last_step(), "peer": peer.last_step()}
        # These rounds are short and noisy, so there are more of them.
        measured["host_time"] = measures.host_time(ours, peer, 3 * rounds, report)
        cached, uncached, history = measures.followup(ours, peer, rounds, report)
        measured |= {"followup": (cached[0], uncached), "followup_peer_cached": cached}
    name = f"Transformers.js {PEERS['@huggingface/transformers'].version}"
    return (
        facts
        | {"peer": name, "adapter": adapter, "history_tokens": history, "decode_step": steps}
        | summarise(measured)
    )


def beside_wllama_on_cpu(model: StoredModel, rounds: int, report: Report) -> dict[str, Any]:
    def export(folder: Path) -> None:
        export_gguf(model.entry.source, folder / "model.gguf")

    on_cpu = StoredModel(model.name, model.entry.model_copy(update={"device": "cpu"}))
    with _stage(on_cpu, ["@wllama/wllama"], "gguf", export, report) as (ours, open_peer, facts):
        peer = open_peer("wllama-page.js")
        measured = {"cpu_decode": measures.decode(ours, peer, rounds, report, tokens=64)}
    return facts | {"peer": f"wllama {PEERS['@wllama/wllama'].version}"} | summarise(measured)


@contextmanager
def _stage(
    model: StoredModel, packages: list[str], kind: str, export: Callable[[Path], None], report: Report
) -> Iterator[tuple[Tabmind, Callable[[str], Peer], dict[str, Any]]]:
    executable = find_browser()
    if model.facts.kind != "safetensors":
        raise TabmindError(f"The peer is exported from source weights, and {model.name} has none. Name its source.")
    prepare(model, PULL, report)
    peer_model = cached_folder(kind, model.root.name.encode(), export)
    apps = create_app(build_assets(report), [model]), peer_app(packages, peer_model, report)
    report(Progress("Loading both engines"))
    with hosted(apps[0]) as our_url, hosted(apps[1]) as peer_url, sync_playwright() as playwright:
        try:
            # A profile on disk, as a private window keeps its files in memory and has room for few.
            context = playwright.chromium.launch_persistent_context("", **launch_options(executable))
            ours = Tabmind(context.pages[0], our_url)
            version = context.browser and context.browser.version
            facts = {"model": model.name, "backend": ours.backend, "browser": version}
            yield ours, lambda module: Peer(context.new_page(), peer_url, module), facts
        except Error as error:
            raise TabmindError(f"The browser failed: {error.message}") from error
