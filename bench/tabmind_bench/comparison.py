"""Sets up Tabmind and its peers in one browser, and runs the measures."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from statistics import mean
from typing import Any

from tabmind.errors import TabmindError
from tabmind.loading.plan import LABELS
from tabmind_bench import python_costs
from tabmind_bench.contenders import Contender, Tabmind, Transformers, Wllama
from tabmind_bench.deep_shape import deep_shape
from tabmind_bench.driver import open_app
from tabmind_bench.hosting import PEERS, hosted, peer_app
from tabmind_bench.measures import LONG_CONTEXT, USUAL_CONTEXT, Race
from tabmind_bench.results import summarise
from tabmind_bench.texts import Texts
from tabmind_bench.tool_task import tool_task, with_tool_template
from tabmind_bench.weights import exported, genai_export_of, gguf_of
from tabmind_export.progress import Progress, Report
from tabmind_server.models.store import StoredModel

_TRANSFORMERS = "@huggingface/transformers"
_WLLAMA = "@wllama/wllama"
_DESCRIBE_ADAPTER = """async () => {
  const adapter = await navigator.gpu?.requestAdapter({powerPreference: "high-performance"});
  if (!adapter) return null;
  const {vendor, architecture, description, isFallbackAdapter} = adapter.info;
  const name = [vendor, architecture, description].filter(Boolean).join(" ");
  return {name, software: isFallbackAdapter || /swiftshader|llvmpipe/i.test(name)};
}"""


def on_gpu(model: StoredModel, rounds: int, skipped: Collection[str], seed: int, report: Report) -> dict[str, Any]:
    exported(model, report)
    texts = Texts(model, seed)
    with _engines([model, with_tool_template(model)], report, on_gpu=True) as (ours, contenders, facts):
        race = Race(contenders, texts, rounds, report)
        race.warm_up()
        for contender in contenders:
            contender.probe("null")
        race.decode()
        facts["decode_step"] = {contender.name: contender.probe("probe.lastStep") for contender in contenders}
        facts["decode_step"]["peer"] = facts["decode_step"].pop("transformers")
        if "copy_decode" not in skipped:
            race.copy_decode()
        if "followup" not in skipped:
            race.at_usual_context()
            race.resume()
        race.warm_load()
        if "tool_task" not in skipped:
            tool_task(race, max(rounds // 3, 1))
        if "long_context" not in skipped:
            race.at_long_context()
    # In a new browser, as a software GPU never gives back the room that the peers' bind groups took.
    with _engines([model], report, on_gpu=True) as (ours, race.contenders, _):
        race.host_time("host_time", (0, USUAL_CONTEXT, LONG_CONTEXT))
        facts["history_to_ids_ms"] = python_costs.history_ms(ours, texts)
    if "deep_shape" not in skipped:
        with _engines([exported(deep_shape(model), report)], report, on_gpu=True) as (ours, race.contenders, _):
            race.host_time("host_time_deep")
            facts["python_per_token_ms"] = python_costs.per_token_ms(ours, texts)
    beside_wllama = _summarise(race, "wllama")
    return {
        **facts,
        "seed": seed,
        "peer": f"Transformers.js {PEERS[_TRANSFORMERS].version}",
        **_summarise(race, "transformers"),
        "peer_wllama": f"wllama {PEERS[_WLLAMA].version}",
        **{f"{key}_wllama": value for key, value in beside_wllama.items()},
        "passes_per_token": {measure: round(mean(values), 2) for measure, values in race.passes_per_token.items()},
    }


def on_cpu(model: StoredModel, rounds: int, seed: int, report: Report) -> dict[str, Any]:
    exported(model, report)
    model = StoredModel(model.name, model.entry.model_copy(update={"device": "cpu"}))
    with _engines([model], report, on_gpu=False) as (_, contenders, facts):
        race = Race(contenders, Texts(model, seed), rounds, report, decode_tokens=64)
        race.warm_up()
        race.decode("cpu_decode")
        race.at_usual_context()
        race.resume()
        race.warm_load()
    del race.milliseconds["followup_peer_cached"]  # wllama always has its cache
    return facts | {"seed": seed, "peer": f"wllama {PEERS[_WLLAMA].version}"} | _summarise(race, "wllama")


@contextmanager
def _engines(
    models: Sequence[StoredModel], report: Report, *, on_gpu: bool
) -> Iterator[tuple[Tabmind, list[Contender], dict[str, Any]]]:
    """Tabmind serves `models`, and all engines load the first."""
    model, size = models[0], models[0].facts.shape.vocab_size
    with ExitStack() as stack:
        wllama = stack.enter_context(hosted(peer_app([_WLLAMA], gguf_of(model), report)))
        transformers = on_gpu and stack.enter_context(
            hosted(peer_app([_TRANSFORMERS, "onnxruntime-web"], genai_export_of(model, report), report))
        )
        driver, context = stack.enter_context(open_app(models, report))
        report(Progress("Loading the engines"))
        facts = {"model": model.name, "backend": driver.start_model(model.name)}
        if on_gpu and facts["backend"] != LABELS["q4f16"]:
            raise TabmindError(
                f"The benchmark needs WebGPU with shader-f16, and got {facts['backend']}. "
                "Set TABMIND_BROWSER to another browser, or use --cpu."
            )
        ours = Tabmind(driver, size)
        contenders = [ours, Wllama(context.new_page(), wllama, size, on_gpu=on_gpu)]
        contenders += [Transformers(context.new_page(), transformers, size)] if transformers else []
        for contender in contenders:
            contender.wait_for_model()
        adapter = driver.page.evaluate(_DESCRIBE_ADAPTER) if on_gpu else None
        yield ours, contenders, {**facts, "browser": context.browser and context.browser.version, "adapter": adapter}


def _summarise(race: Race, peer: str) -> dict[str, Any]:
    both = {measure: sides for measure, sides in race.milliseconds.items() if {"tabmind", peer} <= sides.keys()}
    return summarise({measure: (sides["tabmind"], sides[peer]) for measure, sides in both.items()})
