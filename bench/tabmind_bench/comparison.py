"""Sets up Tabmind and one peer in one browser, and runs the measures."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

from playwright.sync_api import BrowserContext

from tabmind.errors import TabmindError
from tabmind.loading.plan import LABELS
from tabmind_bench import measures
from tabmind_bench.contenders import Peer, Tabmind
from tabmind_bench.driver import open_app
from tabmind_bench.genai_export import LATEST, export_with_genai
from tabmind_bench.gguf_export import export_gguf
from tabmind_bench.hosting import PEERS, hosted, peer_app
from tabmind_bench.results import summarise
from tabmind_bench.tool_task import tool_task, with_tool_template
from tabmind_export.progress import Progress, Report
from tabmind_server.models.prepare import PULL, prepare
from tabmind_server.models.store import StoredModel
from tabmind_server.site.cache import cached_folder

_TRANSFORMERS = "@huggingface/transformers"
_WLLAMA = "@wllama/wllama"
_DESCRIBE_ADAPTER = """async () => {
  const adapter = await navigator.gpu?.requestAdapter({powerPreference: "high-performance"});
  if (!adapter) return null;
  const {vendor, architecture, description, isFallbackAdapter} = adapter.info;
  const name = [vendor, architecture, description].filter(Boolean).join(" ");
  return {name, software: isFallbackAdapter || /swiftshader|llvmpipe/i.test(name)};
}"""


def beside_transformers(model: StoredModel, rounds: int, skipped: Collection[str], report: Report) -> dict[str, Any]:
    weights = _export_both(
        model, f"genai-{LATEST}", lambda out: export_with_genai(model.entry.source, out, report), report
    )
    with (
        hosted(peer_app([_TRANSFORMERS, "onnxruntime-web"], weights, report)) as peer_url,
        open_app([model, with_tool_template(model)], report) as (driver, context),
    ):
        report(Progress("Loading both engines"))
        facts = _facts(model, driver.start_model(model.name), context, "Transformers.js", _TRANSFORMERS)
        if facts["backend"] != LABELS["q4f16"]:
            raise TabmindError(
                f"The benchmark needs WebGPU with shader-f16, and got {facts['backend']}. "
                "Set TABMIND_BROWSER to another browser, or use --cpu."
            )
        facts["adapter"] = driver.page.evaluate(_DESCRIBE_ADAPTER)
        ours, peer = Tabmind(driver), Peer(context.new_page(), peer_url, "transformers-page.js")
        peer.say("Hello.", 2)
        ours.install_probe()
        peer.install_probe()
        measured = {"decode": measures.decode(ours, peer, 2 * rounds, report)}
        facts["decode_step"] = {"tabmind": ours.last_step(), "peer": peer.last_step()}
        measured["host_time"] = measures.host_time(ours, peer, 3 * rounds, report)
        if "followup" not in skipped:
            cached, uncached, facts["history_tokens"] = measures.followup(ours, peer, rounds, report)
            measured |= {"followup": (cached[0], uncached), "followup_peer_cached": cached}
        if "tool_task" not in skipped:
            measured |= tool_task(ours, peer, max(rounds // 3, 1), report)
    return facts | summarise(measured)


def beside_wllama_on_cpu(model: StoredModel, rounds: int, report: Report) -> dict[str, Any]:
    weights = _export_both(model, "gguf", lambda out: export_gguf(model.entry.source, out / "model.gguf"), report)
    on_cpu = StoredModel(model.name, model.entry.model_copy(update={"device": "cpu"}))
    with hosted(peer_app([_WLLAMA], weights, report)) as peer_url, open_app([on_cpu], report) as (driver, context):
        report(Progress("Loading both engines"))
        facts = _facts(model, driver.start_model(), context, "wllama", _WLLAMA)
        ours, peer = Tabmind(driver), Peer(context.new_page(), peer_url, "wllama-page.js")
        measured = {"cpu_decode": measures.decode(ours, peer, 2 * rounds, report, tokens=64)}
    return facts | summarise(measured)


def _export_both(model: StoredModel, kind: str, export_peer: Callable[[Path], None], report: Report) -> Path:
    if model.facts.kind != "safetensors":
        raise TabmindError(f"The peer is exported from source weights, and {model.name} has none. Name its source.")
    prepare(model, PULL, report)
    return cached_folder(kind, model.root.name.encode(), export_peer)


def _facts(model: StoredModel, backend: str, context: BrowserContext, peer: str, package: str) -> dict[str, Any]:
    browser = context.browser and context.browser.version
    return {"model": model.name, "backend": backend, "browser": browser, "peer": f"{peer} {PEERS[package].version}"}
