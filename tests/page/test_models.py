"""The picker, and published graphs served through the catalogue."""

import json
import re
import shutil
from dataclasses import asdict

import pytest
from playwright.sync_api import expect

from published import write_published
from support.app import App
from support.reference import greedy_reply
from support.servers import Server
from tabmind.manifest import Manifest
from tabmind_bench.contenders import PROBE
from tabmind_export.folder import describe, write_manifest
from tabmind_export.rewrite.external import external_files
from tabmind_server.models.config import load_config
from tabmind_server.models.inspection import PUBLISHED_GRAPH

QUESTION = "Tell me about the sea."


def assert_as_published(reply, folder, turns):
    shards = tuple(f"onnx/{name}" for name in external_files((folder / PUBLISHED_GRAPH).read_bytes()))
    files = tuple(describe(folder, path) for path in (PUBLISHED_GRAPH, *shards))
    write_manifest(folder, Manifest("", None, "q4f16", PUBLISHED_GRAPH, shards, files))
    try:
        assert reply["content"] == greedy_reply(folder, turns, 8, ties_towards=reply["content"])[1]
    finally:
        (folder / "manifest.json").unlink()


def test_the_default_is_adopted_from_the_hub_and_falls_back_when_capture_fails(context, hub, home):
    default = load_config().models["MiniCPM5-2B"]
    folder = write_published(hub.folder / default.source, "like-minicpm")
    paths = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    pins = ", ".join(f"{json.dumps(path)} = {json.dumps(describe(folder, path).sha256)}" for path in paths)
    # The built-in hashes are those of the real files, so the stand-in must be refused under them.
    with Server(home=home, env=hub.env) as server:
        assert "not the pinned one" in server.finish("MiniCPM5-2B", "q4f16")["error"]

    override = f"[models.MiniCPM5-2B]\nsha256 = {{{pins}}}\nsampling.repetition_penalty = 1"
    (home / "tabmind.toml").write_text(override, encoding="utf-8")
    with Server(home=home, env=hub.env) as server:
        app = App(context, server.url)
        expect(app.load_button).to_contain_text("Load MiniCPM5-2B")
        app.in_worker(PROBE)
        assert_as_published(app.load().say(QUESTION), folder, QUESTION)
        assert (app.text("remark"), app.in_worker("probe.lastStep.bind_groups")) == ("", 0)
        assert {revision for _, _, revision, _, _ in hub.requests} == {default.revision}

        # Only a captured graph dispatches indirectly.
        app.in_worker("GPUComputePassEncoder.prototype.dispatchWorkgroupsIndirect = () => { throw Error('no') }; 0")
        app.load().new_chat()
        assert "slower" in app.text("remark")
        assert_as_published(app.say(QUESTION), folder, QUESTION)


def test_models_load_switch_eject_and_delete_and_a_refusal_offers_the_others(context, hub, home):
    latest, unadoptable = (write_published(home / kind, kind) for kind in ("genai-latest", "unadoptable"))
    with Server("--model", "Qwen3-0.6B", latest, unadoptable, home=home, env=hub.env) as server:
        app = App(context, server.url)
        expect(app.page.locator("#choices")).to_contain_text(
            re.compile(r"MB download · .* memory.*thinks · calls tools · Apache")
        )
        expect(app.page.locator("#plan")).to_contain_text(
            re.compile(r"source weights.*roughly \d+ min and [\d.]+ GB of RAM")
        )
        app.load_button.click()
        expect(app.page.locator("#load-problem")).to_contain_text(
            re.compile("The hub refused Qwen/Qwen3-0.6B.*another model: genai-latest, unadoptable", re.DOTALL)
        )

        first = app.load("unadoptable").say(QUESTION)
        assert "as it was published" in app.text("remark")
        second = app.say("And the sky?")
        assert_as_published(second, unadoptable, [QUESTION, first["content"], "And the sky?"])
        assert second["stats"]["cached_tokens"] > first["stats"]["input_tokens"]

        app.choose("genai-latest").page.get_by_label("Context size").select_option("512")
        app.load().new_chat()
        assert_as_published(app.say(QUESTION), latest, QUESTION)
        assert app.text("remark") == "" and app.text("usage-text").endswith("/ 512")
        app.say("q" * 480)
        expect(app.page.get_by_text("The oldest turn was dropped to fit the context.")).to_be_visible()

        app.choose().page.get_by_role("button", name="Eject").click()
        expect(app.page.locator("#backend")).to_be_hidden()
        app.page.get_by_role("button", name="Delete from this device").click()
        expect(app.load_button).to_contain_text("Load genai-latest (")
        expect(app.page.get_by_role("radio", name=re.compile("unadoptable .*on this device"))).to_be_visible()


@pytest.mark.parametrize("stage", [pytest.param("export", marks=pytest.mark.thorough), "download"])
def test_loading_shows_progress_and_can_be_cancelled(context, hub, home, tiny, tiny_source, stage):
    shutil.copytree(tiny, hub.folder / "maker/small")
    hub.faults.append("pause")
    with Server("--model", tiny_source if stage == "export" else "maker/small", home=home, env=hub.env) as server:
        app = App(context, server.url)
        app.load_button.click()
        detail = r"\d+ of \d+" if stage == "export" else r"MB of 0.5 MB · [\d.]+ MB/s · \d+ s left"
        expect(app.page.locator("#loading-detail")).to_contain_text(re.compile(detail))
        app.page.get_by_role("button", name="Cancel").click()
        expect(app.load_button).to_be_visible()
        assert app.text("load-problem") == ""


@pytest.mark.thorough
def test_the_downloaded_config_overrules_the_catalogues_shape(context, home, tiny):
    shape = asdict(load_config().models["Qwen3-0.6B"].facts.shape)
    facts = ", ".join(f"{key} = {json.dumps(value)}" for key, value in shape.items())
    table = f"source = {json.dumps(str(tiny))}\nfacts = {{kind = 'tabmind', thinks = false, calls_tools = false, "
    (home / "tabmind.toml").write_text(f"[models.odd]\n{table}shape = {{{facts}}}}}", encoding="utf-8")
    with Server("--model", "odd", home=home) as server:
        app = App(context, server.url).load()
        assert app.say(QUESTION)["content"] == greedy_reply(tiny, QUESTION, 8)[1]
        assert app.text("usage-text").endswith("/ 4,096")
