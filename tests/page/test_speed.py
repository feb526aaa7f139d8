"""The shortcuts give the same tokens as a plain run, with fewer passes."""

import pytest
from playwright.sync_api import expect

from support.app import App
from support.engine import OPEN_ENGINE
from support.servers import Server, tabmind
from tabmind_bench.contenders import PROBE
from tiny_model import write_tiny_source

SHELVES = " ".join(f"Item {number} is on shelf {number * 7 % 13}." for number in range(20))
TOKENS = [number * 37 % 500 for number in range(172)]
NOTE_KERNELS = """const {createShaderModule} = GPUDevice.prototype;
globalThis.kernels = [];
GPUDevice.prototype.createShaderModule = function (descriptor) {
  globalThis.hasIntegerKernels = this.features.has("subgroups") && this.adapterInfo.vendor !== "apple";
  kernels.push(descriptor.label);
  return createShaderModule.call(this, descriptor);
}; 0"""
IN_ENGINE = """async ([tokens, precision]) => {
  const engine = await openTiny(precision);
  await engine.forward(tokens.slice(0, 140), 0, 1);
  const steps = [];
  for (let at = 140; at < 172; at++) steps.push(...await engine.forward([tokens[at]], at, 1));
  const blocks = [await engine.readCache(0, 128), await engine.readCache(128, 12)];
  await engine.forward(tokens.toReversed(), 0, 1);
  engine.writeCache(0, 128, blocks[0]);
  engine.writeCache(128, 12, blocks[1]);
  const errors = [];
  for (const width of [4, 16, 32, 1]) {
    const rows = await engine.forward(tokens.slice(140, 140 + width), 140, width);
    const spread = Math.max(...rows) - Math.min(...rows);
    errors.push(Math.max(...rows.map((value, at) => Math.abs(value - steps[at]))) / spread);
  }
  await engine.close();
  return errors;
}"""


@pytest.mark.parametrize("precision", ["q4f16", "cpu"])
def test_wide_passes_over_a_restored_cache_give_the_logits_of_single_steps(context, server, precision):
    assert server.finish("tiny", precision)["state"] == "done"
    app = App(context, server.url).choose()
    app.in_worker(OPEN_ENGINE)
    assert max(app.page.workers[0].evaluate(IN_ENGINE, [TOKENS, precision])) < 0.02


def test_an_exports_wide_matrices_are_multiplied_in_integers_and_stay_close(context, home):
    source = write_tiny_source(home / "source", intermediate_size=512)
    assert tabmind("export", source, "--out", home / "tiny", "--fast").returncode == 0
    with Server("--model", home / "tiny", home=home) as server:
        assert server.finish("tiny", "q4f16")["state"] == "done"
        app = App(context, server.url).choose()
        app.in_worker(OPEN_ENGINE)
        app.in_worker(NOTE_KERNELS)
        assert max(app.page.workers[0].evaluate(IN_ENGINE, [TOKENS, "q4f16"])) < 0.02
        if not app.in_worker("hasIntegerKernels"):
            pytest.skip("onnxruntime has none for this adapter")
        assert "DP4AMatMulNBits" in app.in_worker("kernels")


def test_a_chat_needs_no_prefill_after_a_switch_or_a_reload(app):
    expected = [app.say(text, max_tokens=3)["content"] for text in (SHELVES, "And then?", "And then?")]
    app.new_chat()
    before = app.say(SHELVES, max_tokens=3)
    app.new_chat()
    app.say("Something else.")
    app.page.get_by_role("navigation").get_by_text("Item 0 is on").first.click()
    app.articles.get_by_text("Item 0 is on").wait_for()
    for content in expected[1:]:
        reply = app.say("And then?", max_tokens=3)
        assert (reply["content"], reply["stats"]["cached_tokens"]) == (content, before["stats"]["input_tokens"] + 2)
        before = reply
        app.page.wait_for_timeout(1000)  # the cache is saved after the reply has ended
        app.page.reload()


def test_typing_has_the_system_prompt_read_ahead(app):
    expect(app.page.locator("#backend")).not_to_be_empty()  # or the load's own steps would be taken for it
    app.change_settings(systemPrompt=SHELVES[::-1])
    app.in_worker(PROBE)
    app.box.fill("Hello")
    app.in_worker("async () => { while (!probe.lastStep.dispatches) await new Promise(r => setTimeout(r, 20)) }")
    cached = app.say("Hello")["stats"]["cached_tokens"]
    app.change_settings(systemPrompt="")
    assert cached >= 64


def test_a_deleted_chats_cache_goes_with_it(app):
    app.say(f"Once more: {SHELVES}", max_tokens=1)
    app.say("And then?", max_tokens=1)  # which waits for the first one's save
    assert app._in_module("storage/kv.js", "module.bytesUsed()") > 0
    app.page.wait_for_timeout(1000)
    app._in_module("storage/conversations.js", "module.deleteAll()")
    assert app._in_module("storage/kv.js", "module.bytesUsed()") == 0
