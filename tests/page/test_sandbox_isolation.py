"""The sandbox's walls and packages: with the server, on a static host, offline, and in Firefox."""

import json
import shutil

import pytest

from support.app import HOLD_SERVICE_WORKER
from support.distribution import stand_in
from support.firefox import PROGRAM, firefox
from support.sandbox import Result, Sandbox, witness
from support.servers import ROOT, Server, static_host, tabmind
from tabmind_bench.browser import launch_options

ESCAPES = (ROOT / "tests/support/escapes.js").read_text(encoding="utf-8").replace("export ", "")
ANSWER_BROADCASTS = """() => {
  window.channel = new BroadcastChannel("probe");
  channel.onmessage = () => channel.postMessage("Yes");
}"""
PLOTS = """
import matplotlib.pyplot as plt
plt.plot("shown"); plt.show()
plt.plot("named").savefig("named.png")
__import__("pandas").plot("left open")
__import__("numpy").__version__
"""
PLOTTED = Result("'mirrored'\n", None, {"figure-2.png": "shown", "named.png": "named", "figure-3.png": "left open"}, [])


def visit(context, url):
    return open_sandbox(context.new_page(), url)


def open_sandbox(page, url):
    page.goto(url)
    page.evaluate(ANSWER_BROADCASTS)
    return Sandbox(page)


def assert_sealed(sandbox):
    with witness() as (url, reached):
        result = sandbox.escaped(f"""async line => {{
          {ESCAPES}
          line.postMessage({{type: "output", text: JSON.stringify(await tryEscapes("{url}"))}});
          line.postMessage({{type: "ended", error: null}});
        }}""")
        assert (json.loads(result.output), reached) == ([], [])


@pytest.fixture(scope="module")
def sandbox(browser, server):
    with browser.new_context() as context:
        context.add_init_script(HOLD_SERVICE_WORKER)
        yield visit(context, server.url)


@pytest.fixture(scope="module")
def distribution(tmp_path_factory):
    with stand_in(tmp_path_factory.mktemp("distribution")) as running:
        yield running


@pytest.fixture(scope="module")
def site(distribution, tiny, new_home):
    (command, env), home = distribution, new_home()
    options = ["--out", home / "www/chat", "--model", tiny, "--variant", "q4f16", "--python-packages"]
    built = tabmind("build", *options, command=command, env=env | {"TABMIND_HOME": str(home)})
    assert built.returncode == 0, built.stderr
    return home / "www"


def test_the_ways_out_are_open_to_an_ordinary_worker(context, tmp_path):
    (tmp_path / "worker.js").write_text(f"{ESCAPES}; tryEscapes(name).then(postMessage)", encoding="utf-8")
    with static_host(tmp_path) as host, witness() as (url, reached):
        start = "name => new Promise(resolve => new Worker('worker.js', {name}).onmessage = ({data}) => resolve(data))"
        opened = visit(context, host).page.evaluate(start, url)
    assert {"eval", "IndexedDB", "OPFS", "caches", "locks", "BroadcastChannel"} < set(opened)
    network = {"fetch", "xhr", "import", "importScripts", "WebSocket", "EventSource", "font", "nested"}
    assert {path[1:] for path in reached} == network


def test_code_that_broke_out_of_its_language_reaches_no_network_and_no_storage(sandbox):
    assert_sealed(sandbox)


def test_python_and_bash_have_no_network(sandbox):
    with witness() as (url, reached):
        assert "Network unreachable" in sandbox.python(f"from urllib.request import urlopen; urlopen('{url}')").error
        assert "command not found" in sandbox.bash(f"curl {url}").output
    assert reached == []


def test_the_frame_can_neither_see_the_page_nor_navigate(context, server):
    sandbox = visit(context, server.url)
    with sandbox.page.expect_event("framenavigated", lambda frame: frame.url == "about:srcdoc"):
        sandbox.bash("true")
    sandbox.page.wait_for_function("() => document.querySelector('iframe')")
    frame = sandbox.page.query_selector("iframe").content_frame()
    frame.wait_for_load_state()
    with witness() as (url, reached):
        attempt = """url => [
          () => parent.document, () => localStorage, () => top.location = url + "top", () => open(url + "popup").name,
        ].filter(way => { try { way(); return true } catch {} }).length"""
        assert frame.evaluate(attempt, url) == 0
        with sandbox.page.expect_console_message(lambda message: "frame-src" in message.text):
            frame.evaluate("url => { location = url + 'self' }", url)
    assert (reached, sandbox.page.url) == ([], server.url)
    assert sandbox.bash("echo next").output == "next\n"


@pytest.mark.parametrize(
    "report",
    [
        "null",
        "{type: 'ended', error: {}}",
        "{type: 'ended', error: null, written: new Map([['../out', new Uint8Array()]])}",
        "{type: 'ended', error: null, written: new Map([['file', 'text']])}",
        "{type: 'ended', error: null, written: new Map([['file', new Uint8Array(1e8 + 1)]])}",
    ],
)
def test_a_forged_answer_is_refused(sandbox, report):
    assert sandbox.escaped(f"line => line.postMessage({report})") == Result(
        "", "The sandbox's answer was not valid.", {}, []
    )


def test_forged_messages_buy_no_time_and_delete_only_what_was_given(sandbox):
    assert "time limit" in sandbox.escaped("line => line.postMessage({type: 'started'})").error
    assert sandbox.escaped("line => setInterval(() => line.postMessage({type: 'started'}), 200)").error
    forged = "line => line.postMessage({type: 'ended', error: null, deleted: ['given', 'other']})"
    assert sandbox.escaped(forged).deleted == ["given"]


def test_the_page_shows_blob_images_and_runs_no_foreign_or_inline_code(sandbox):
    attempt = """async url => {
      const loads = (tag, fields) => new Promise(resolve => document.body.append(Object.assign(
        document.createElement(tag), fields, {onload: () => resolve(true), onerror: () => resolve(false)})));
      loads("script", {text: "window.inline = true"});
      const image = new Blob(['<svg xmlns="http://www.w3.org/2000/svg"/>'], {type: "image/svg+xml"});
      return [await loads("img", {src: URL.createObjectURL(image)}), await loads("img", {src: url}),
        await loads("script", {src: url}), await fetch(url).then(() => true, () => false), "inline" in window];
    }"""
    with witness() as (url, reached):
        assert sandbox.page.evaluate(attempt, url) == [True, False, False, False, False]
    assert reached == []


def test_packages_come_through_the_server_and_all_works_after_a_restart_with_no_server(
    playwright, executable, distribution, tiny, home, tmp_path
):
    def launch():
        return playwright.chromium.launch_persistent_context(tmp_path / "profile", **launch_options(executable))

    command, env = distribution
    with Server("--model", tiny, home=home, env=env, command=(*command, "serve")) as server, launch() as context:
        asked = []
        context.on("request", lambda request: asked.append(request.url.removeprefix("blob:")))
        sandbox = visit(context, server.url)
        sandbox.page.wait_for_function("() => navigator.serviceWorker.controller", polling=100)
        assert sandbox.page.frames == [sandbox.page.main_frame] and not any("/packages/" in url for url in asked)
        assert sandbox.python("import pandas").error is None
        assert all(url.startswith((server.url, "null/")) for url in asked)

    with launch() as context:
        sandbox = visit(context, server.url)
        assert sandbox.bash("echo never used before").output == "never used before\n"
        result = sandbox.python("import pandas; print('kept')\nimport matplotlib")
        assert result.output == "kept\n" and "matplotlib could not be fetched" in result.error
        assert_sealed(sandbox)


@pytest.mark.thorough
def test_a_static_site_is_sealed_and_its_packages_are_hash_checked(context, site):
    [wheel] = site.rglob("pandas-*.whl")
    whole = wheel.read_bytes()
    with static_host(site) as url:
        sandbox = visit(context, f"{url}chat/")
        wheel.write_bytes(whole + b"more")
        refused = sandbox.python("import pandas")
        wheel.write_bytes(whole)
        assert "does not match its pinned hash" in refused.error
        assert sandbox.python(PLOTS, {"figure-1.png": "taken"}) == PLOTTED
        assert_sealed(sandbox)


@pytest.mark.skipif(not shutil.which(PROGRAM), reason=f"needs {PROGRAM}")
def test_it_works_and_is_sealed_in_firefox(site, tmp_path):
    with firefox(tmp_path) as page, static_host(site) as url:
        sandbox = open_sandbox(page, f"{url}chat/")
        result = sandbox.python("import numpy.random, asyncio\nawait asyncio.sleep(0.01, numpy.ones(2))")
        assert result == Result("array([1., 1.])\n", None, {}, [])
        assert sandbox.bash("echo a > b", {"c": ""}).written == {"b": "a\n"}
        assert_sealed(sandbox)
        assert "time limit" in sandbox.python("while True: pass", seconds=0.2).error
