"""The three ways to run, and stepping down between them."""

import shutil

import pytest
from playwright.sync_api import expect

from support.app import App
from support.firefox import PROGRAM, firefox
from support.reference import greedy_reply
from support.software_gpu import install_debian
from tabmind.loading.plan import LABELS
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


IN_FIREFOX = """async question => {
  const find = id => document.getElementById(id);
  const until = async done => { while (!done()) await new Promise(resolve => setTimeout(resolve, 100)); };
  localStorage["tabmind-settings"] = JSON.stringify({sampling: {temperature: 0, max_tokens: 4}});
  await until(() => find("load").checkVisibility() && find("load").textContent);
  find("load").click();
  await until(() => find("backend").textContent || find("load-problem").textContent);
  find("message").value = question;
  find("send").click();
  await until(() => !find("send").hidden);
  await (await import(new URL("conversation.js", document.scripts[0].src))).shown.thread.saved;
  const {readMessages} = await import(new URL("../storage/conversations.js", document.scripts[0].src));
  const reply = (await readMessages(sessionStorage["tabmind-open"])).at(-1);
  return [find("backend").textContent || find("load-problem").textContent, reply?.content];
}"""


# A worker that starts threads as the runtime does, keeping nothing but a listener, while it makes garbage.
THREADS_IN_FIREFOX = """count => {
  const url = source => URL.createObjectURL(new Blob([source], {type: "text/javascript"}));
  const thread = url("onmessage = () => { for (const end = Date.now() + 300; Date.now() < end; ); postMessage(0) }");
  const parent = globalThis.parentWorker = new Worker(url(`
    import "${new URL("../engine/workarounds.js", document.scripts[0].src)}";
    let answers = 0;
    setInterval(() => globalThis.garbage = new ArrayBuffer(2e8), 2);
    setTimeout(() => postMessage(answers), 30000);
    for (let started = 0; started < ${count}; started++) {
      const worker = new Worker("${thread}");
      worker.onmessage = () => ++answers === ${count} && postMessage(answers);
      setTimeout(() => worker.postMessage(0), 500);
    }`), {type: "module"});
  return new Promise(resolve => parent.onmessage = ({data}) => resolve(data)).finally(() => parent.terminate());
}"""


@pytest.fixture(scope="module")
def in_firefox(server, tmp_path_factory):
    if not install_debian(PROGRAM, PROGRAM):
        pytest.skip(f"needs {PROGRAM}")
    with firefox(tmp_path_factory.mktemp("firefox")) as page:
        page.goto(server.url)
        yield page


def test_firefox_chats(in_firefox, expected):
    backend, reply = in_firefox.evaluate(IN_FIREFOX, QUESTION)
    assert backend in LABELS.values() and reply == expected


def test_firefox_collects_no_thread_whose_answer_is_awaited(in_firefox):
    assert in_firefox.evaluate(THREADS_IN_FIREFOX, 4) == 4
