"""The three ways to run, and stepping down between them."""

import shutil

import pytest
from playwright.sync_api import expect

from support.app import App
from support.reference import greedy_reply
from support.software_gpu import install_debian
from tabmind_bench.browser import has_gpu, launch_options

QUESTION = "Tell me about the sea."

# A GPU whose 16-bit kernels run without an error and compute nothing.
BROKEN_F16 = """() => {
  const broken = new WeakSet(), device = GPUDevice.prototype, pass = GPUComputePassEncoder.prototype;
  const wrap = (owner, name, around) => {
    const original = owner[name];
    owner[name] = function (...values) { return around(() => original.apply(this, values), values[0], this); };
  };
  const mark = (object, bad) => (bad && broken.add(object), object);
  wrap(device, "createShaderModule", (run, {code}) => mark(run(), code.includes("enable f16")));
  wrap(device, "createComputePipeline", (run, {compute}) => mark(run(), broken.has(compute.module)));
  wrap(device, "createComputePipelineAsync", async (run, {compute}) => mark(await run(), broken.has(compute.module)));
  wrap(pass, "setPipeline", (run, pipeline, self) => (self.skip = broken.has(pipeline), run()));
  wrap(pass, "dispatchWorkgroups", (run, _, self) => self.skip || run());
}"""


@pytest.fixture(scope="module")
def expected(tiny):
    return greedy_reply(tiny, QUESTION, 4)[1]


def answer(app):
    return app.say(QUESTION, max_tokens=4)["content"]


def test_without_shader_f16_it_runs_q4(playwright, server, expected):
    if has_gpu() or not shutil.which("chromium"):
        pytest.skip("needs stock Chromium on SwiftShader, which has no shader-f16")
    with playwright.chromium.launch(**launch_options(shutil.which("chromium"))) as stock:
        app = App(stock.new_context(), server.url)
        expect(app.page.locator("#plan")).to_contain_text("shader-f16")
        assert answer(app.load(backend="WebGPU · q4")) == expected


def test_without_webgpu_it_says_what_to_do_and_runs_on_the_cpu(playwright, executable, server, expected):
    with playwright.chromium.launch(executable_path=executable, args=["--disable-gpu"]) as plain:
        app = App(plain.new_context(), server.url)
        expect(app.page.locator("#plan")).to_contain_text("no WebGPU. For the GPU, use a current Chrome")
        assert answer(app.load(backend="CPU · int8")) == expected
        app.say("Something else.")
        app.new_chat()
        assert answer(app) == expected


def test_without_jspi_it_runs_on_the_fast_path(context, server, expected):
    asked = []
    context.on("request", lambda request: asked.append(request.url))
    app = App(context, server.url).choose()
    app.in_worker("delete WebAssembly.Suspending")
    assert answer(app.load()) == expected
    assert app.text("remark") == "" and any(".asyncify.wasm" in url for url in asked)


def test_wrong_numbers_step_down_and_the_user_can_overrule(context, server, expected):
    app = App(context, server.url).choose()
    app.in_worker(BROKEN_F16)
    assert answer(app.load(backend="WebGPU · q4")) == expected
    assert "wrong numbers" in app.text("remark")
    app.page.reload()
    expect(app.page.locator("#backend")).to_have_text("WebGPU · q4")
    app.choose().page.get_by_label("Run on").select_option("q4f16")
    app.load().new_chat()
    assert answer(app) == expected


def test_firefox_chats(playwright, server, expected):
    firefox = shutil.which("firefox") or install_debian("firefox-esr", "firefox-esr")
    if not firefox:
        pytest.skip("Firefox is not installed")
    with playwright.firefox.launch(channel="moz-firefox", executable_path=firefox) as browser:
        no_emulation = dict.fromkeys(("color_scheme", "contrast", "forced_colors", "reduced_motion"), "null")
        app = App(browser.new_context(**no_emulation), server.url).choose()
        app.page.get_by_label("Run on").select_option("cpu")
        assert answer(app.load(backend="CPU · int8")) == expected
