"""The GPU, the worker or an MCP server misbehaves in the middle of a reply."""

import json
import threading
from http.server import BaseHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from support.app import App
from support.engine import OPEN_ENGINE
from support.reference import greedy_reply, model_of
from support.remote import FAULTS, Remote
from support.servers import threaded
from tabmind.messages import Message

QUESTION = "Tell me about the sea."
GREEDY_IN_ENGINE = """async prompt => {
  const engine = await openTiny("q4f16"), reply = [];
  while (reply.length < 4) {
    const logits = await engine.forward([...prompt, ...reply], 0, 1);
    reply.push(logits.indexOf(Math.max(...logits)));
  }
  return reply;
}"""


@pytest.fixture(scope="module")
def remote(browser, server):
    with browser.new_context() as context:
        yield Remote(App(context, server.url))


@pytest.fixture(scope="module")
def expected(tiny):
    return greedy_reply(tiny, QUESTION, 4)[1]


def break_reply(app, fault):
    """Gives what the page then says, having checked that the start of the reply is kept."""
    app.new_chat()
    app.in_worker(f"faults.plan({fault!r}, 6)")
    app.send(QUESTION, max_tokens=200)
    if fault == "hang":
        app.in_worker("faults.hung")
        # The minute that the page waits for a Stop.
        app.page.evaluate("const later = setTimeout; setTimeout = (f, ms) => later(f, ms === 60000 ? 500 : ms); 0")
        app.page.get_by_role("button", name="Stop").click()
    expect(app.page.locator("#problem")).not_to_be_empty()
    expect(app.articles.last).to_have_attribute("aria-busy", "false")
    assert app.stored()[-1]["content"]
    return app.text("problem")


def test_an_mcp_stream_that_pings_and_never_ends_gives_its_answer(remote):
    ponged, over = threading.Event(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.send_header("Access-Control-Allow-Origin", "*")
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            if message == {"jsonrpc": "2.0", "id": "p", "result": {}}:
                ponged.set()
                return
            self.wfile.write(b'id: 1\r\ndata:\r\n\r\ndata: {"id": "p", "method": "ping"}\r\n\r\n')
            if ponged.wait(30):
                self.wfile.write(b'data: {"id": 1,\ndata: "result": {"done": true}}\n\n')
                over.wait(60)

    with threaded(Handler) as url:
        post = f"({{post}}) => post({url!r}, '{{}}', '{{}}', AbortSignal.timeout(30_000))"
        answer = remote.app.in_worker(f"import(new URL('post.js', location)).then({post})")
        over.set()
    assert "done" in json.loads(answer)["text"]


def test_a_lost_device_comes_back_and_with_less_context_if_it_is_lost_again(remote, expected):
    remote.load("tiny")
    assert "The GPU was lost" in break_reply(remote.app, "lost device")
    assert remote.answer(QUESTION) == expected
    assert "context of 2,048" in break_reply(remote.app, "lost device")
    assert remote.answer(QUESTION) == expected


def test_a_device_lost_while_idle_fails_no_reply(remote, expected):
    remote.load("tiny")
    remote.app.in_worker("faults.strike('lost device'); new Promise(resolve => setTimeout(resolve, 500))")
    assert remote.answer(QUESTION) == expected


def test_memory_that_runs_out_in_a_reply_halves_the_context(remote, expected):
    remote.load("tiny")
    assert "out of memory" in break_reply(remote.app, "out of memory")
    assert remote.answer(QUESTION) == expected
    assert "cut to 2,048" in remote.app.text("remark")


def test_a_failed_allocation_at_load_steps_down_in_context(remote, expected):
    remote.app.in_worker("faults.largestBuffer = 200_000")
    loaded = remote.load("tiny")
    remote.app.in_worker("faults.largestBuffer = Infinity")
    assert (loaded.get("label"), loaded.get("capacity")) == ("WebGPU · q4f16", 1_024), loaded
    assert remote.answer(QUESTION) == expected


def test_a_failed_allocation_fails_no_reply_that_waits_for_the_load(remote, expected):
    remote.load("tiny")
    remote.app.in_worker("faults.strike('lost device'); new Promise(resolve => setTimeout(resolve, 500))")
    remote.app.in_worker("faults.largestBuffer = 200_000")
    answer = remote.answer(QUESTION)
    remote.app.in_worker("faults.largestBuffer = Infinity")
    assert answer == expected and "cut to 1,024" in remote.app.text("remark")


def test_nan_logits_step_down_in_precision(remote, expected):
    remote.load("tiny")
    assert "invalid numbers" in break_reply(remote.app, "NaN")
    assert remote.answer(QUESTION) == expected
    assert remote.app.text("backend") == "WebGPU · q4"


@pytest.mark.parametrize("fault", ["silent death", "fatal Python", "hang"])
def test_a_crashed_worker_is_replaced_and_brings_the_model_back(remote, expected, fault):
    if remote.app.text("backend") != "WebGPU · q4f16":
        remote.load("tiny")
    remote.answer(QUESTION)
    assert "started again" in break_reply(remote.app, fault)
    assert remote.answer(QUESTION) == expected
    remote.app.in_worker(FAULTS)


def test_a_crash_while_loading_fails_calls_in_flight_and_does_not_load_again(remote):
    remote.app.page.evaluate("""async () => {
      const {askWorker, on} = await import(new URL("mind.js", document.querySelector("script[type=module]").src));
      on("Loading", () => window.asked ??= askWorker("files", "none").catch(String));
    }""")
    remote.app.in_worker("""{
      const send = MessagePort.prototype.postMessage; // calls get no answer
      MessagePort.prototype.postMessage = function (data) { data?.error || send.call(this, data) };
      faults.plan("uncaught error", 0);
    }""")
    assert "Injected" in remote.load("tiny")["error"]
    assert "started again" in remote.app.page.evaluate("asked")
    expect(remote.app.page.locator("#load-problem")).to_contain_text("Try a smaller context")


def test_a_worker_that_cannot_start_is_given_up(context, server):
    tries = []
    context.route("**/worker.js", lambda route: (tries.append(route), route.abort()))
    page = App(context, server.url).page
    expect(page.locator("#load-problem")).to_contain_text("Reload the page")
    assert 3 <= len(tries) <= 4  # the service worker asks for it too


def test_a_load_survives_garbage_collection_while_it_reads_weights(context, server, tiny, expected):
    assert server.finish("tiny", "q4f16")["state"] == "done"
    app = App(context, server.url).choose()
    app.in_worker(OPEN_ENGINE)
    app.in_worker("""const { read } = ReadableStreamBYOBReader.prototype;
      globalThis.reads = 0;
      ReadableStreamBYOBReader.prototype.read = function (view) {
        if (reads++ < 20) gc({ type: "major", execution: "async" });
        return read.call(this, view);
      }; 0""")
    model = model_of(tiny)
    reply = app.page.workers[0].evaluate(GREEDY_IN_ENGINE, model.encode([Message("user", QUESTION)]))
    assert model.vocabulary.decode(reply) == expected
    assert app.in_worker("reads") > 20


def test_a_graph_that_cannot_start_is_not_blamed_on_the_model_befores_device(context, server):
    assert server.finish("tiny", "q4f16")["state"] == "done"
    app = App(context, server.url).choose()
    app.in_worker(OPEN_ENGINE)
    app.in_worker("openTiny('q4f16').then(engine => engine.close())")
    assert "protobuf" in app.in_worker("openTiny('q4f16', new Blob(['no graph'])).catch(String)")


def test_a_waiting_reply_is_the_proof_of_a_graph_until_that_fails(context, server, expected):
    remote = Remote(App(context, server.url))
    remote.load("tiny")
    # Only a captured graph dispatches indirectly.
    remote.app.in_worker("GPUComputePassEncoder.prototype.dispatchWorkgroupsIndirect = () => { throw Error('no') }; 0")
    remote.app.in_worker("faults.strike('lost device'); new Promise(resolve => setTimeout(resolve, 500))")
    assert "starts again when you continue" in remote.reply(QUESTION)[-1]["error"]
    assert remote.answer(QUESTION) == expected
    assert "slower" in remote.app.text("remark")
