"""First visits, stored models and static sites."""

import json
import re
import shutil
import ssl

import pytest
import trustme
from playwright.sync_api import expect

from support.app import App
from support.hub import COMMIT
from support.reference import greedy_reply
from support.servers import Server, static_host, tabmind
from tabmind_bench.browser import launch_options

QUESTION = "Tell me about the sea."


def test_it_asks_first_stays_on_its_origin_and_chats_after_a_restart_with_no_server(
    playwright, executable, tiny, home, tmp_path
):
    def launch():
        return playwright.chromium.launch_persistent_context(tmp_path / "profile", **launch_options(executable))

    with Server("--model", tiny, home=home) as server, launch() as context:
        asked = []
        context.on("request", lambda request: asked.append(request.url))
        app = App(context, server.url)
        expect(app.load_button).to_have_text("Load tiny (0.5 MB)")
        app.send("Too early")
        expect(app.page.locator("#problem")).to_contain_text("Load a model first")
        expect(app.box).to_have_value("Too early")
        assert not any("/models/" in url for url in asked)
        expect(app.page.locator("#app-size")).to_be_visible()
        first = app.load().say(QUESTION)
        app.wait_until_offline_ready()
        stated = int(re.search(r"(\d+) MB unpacked", app.text("app-size"))[1]) * 1e6
        assert app._in_module("storage/app.js", "module.bytesUsed()") == pytest.approx(stated, rel=0.2)
        assert any("onnx_data" in url for url in asked)
        assert all(url.startswith(server.url) for url in asked)

    with launch() as context:
        app = App(context, server.url)
        expect(app.articles).to_have_count(2)
        assert (
            app.say("And the sky?")["content"] == greedy_reply(tiny, [QUESTION, first["content"], "And the sky?"], 8)[1]
        )


def test_a_static_site_works_from_a_sub_path_over_https_with_weights_elsewhere(playwright, executable, tiny, home):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
    options = launch_options(executable)
    options["args"].append("--ignore-certificate-errors")
    with playwright.chromium.launch(**options) as browser:
        with static_host(home / "www", tls) as site, static_host(home / "www/deep/chat-weights", tls) as weights:
            built = tabmind("build", "--out", home / "www/deep/chat", "--model", tiny, "--weights-url", weights)
            assert built.returncode == 0, built.stderr
            assert not list((home / "www/deep/chat").rglob("*.onnx_data*"))
            app = App(browser.new_context(), f"{site}deep/chat/")
            assert not app.page.evaluate("crossOriginIsolated")
            assert app.load().say(QUESTION)["content"] == greedy_reply(tiny, QUESTION, 8)[1]
            app.wait_until_offline_ready()
        app.page.reload()
        assert app.page.evaluate("crossOriginIsolated")
        assert app.say("Again?")["content"]


@pytest.mark.thorough
def test_weights_straight_from_the_hub_are_pinned_and_hash_checked(context, hub, tiny, home):
    shutil.copytree(tiny, hub.folder / "maker/small")
    built = tabmind("build", "--out", home / "site", "--model", "maker/small", "--weights-from-hub", env=hub.env)
    assert built.returncode == 0, built.stderr
    [url] = json.loads((home / "site/models.json").read_bytes())["models"][0]["shard_urls"].values()
    assert f"/resolve/{COMMIT}/" in url
    hub.requests.clear()
    hub.faults += ["flipped byte", "cut"]
    with static_host(home / "site") as site:
        assert App(context, site).load().say(QUESTION)["content"] == greedy_reply(tiny, QUESTION, 8)[1]
    assert [bool(headers["Range"]) for headers in hub.shard_downloads()] == [False, False, True]
