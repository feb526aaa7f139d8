"""The service worker: installing, updating and working offline."""

import os
import re
import secrets
import shutil
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect

from support.app import App
from support.markdown import SAMPLE, draw, loaded_fonts
from support.servers import static_host, tabmind
from tabmind_bench.browser import launch_options

# It gives the state that the new worker ends in.
SLOW_STEPS = """{
  const {mapAsync} = GPUBuffer.prototype;
  GPUBuffer.prototype.mapAsync = function (...values) {
    return mapAsync.apply(this, values).then(() => new Promise(resolve => setTimeout(resolve, 100)));
  };
}; 0"""
CHECK_FOR_UPDATE = """async () => {
  const {installing} = await (await navigator.serviceWorker.ready).update();
  while (!["activated", "redundant"].includes(installing.state))
    await new Promise(changed => installing.onstatechange = changed);
  return installing.state;
}"""


@pytest.fixture(scope="module")
def built(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("www") / "site"
    build = tabmind("build", "--out", folder, "--model", tiny)
    assert build.returncode == 0, build.stderr
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def site(built, tmp_path):
    yield shutil.copytree(built, tmp_path / "site")
    shutil.rmtree(tmp_path / "site")


def version_of(site):
    [folder] = (site / "app").iterdir()
    return folder.name


def publish(site):
    """A new version, after which the server has no file of the old one."""
    old, new = version_of(site), secrets.token_hex(6)
    (site / "app" / old).rename(site / "app" / new)
    for path in filter(Path.is_file, site.iterdir()):
        later = path.stat().st_mtime + 1  # Last-Modified counts whole seconds
        text = path.read_text(encoding="utf-8").replace(old, new)
        # Storing the runtimes again would take most of the tests' time.
        path.write_text(re.sub(r'"app/[^"]+\.(wasm|zip)": "[^"]+", ', "", text), encoding="utf-8")
        os.utime(path, (later, later))
    return new


def eventually(holds):
    """Playwright's own waiting takes a promise for true."""
    deadline = time.monotonic() + 60
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def kept_versions(page):
    return {name.split()[-1] for name in page.evaluate("caches.keys()")}


def running_version(page):
    return re.search(r"app/(\w+)/", page.get_attribute("script[type=module]", "src"))[1]


def assert_draws_maths_and_code(page):
    drawn = draw(page, SAMPLE)
    expect(drawn.locator(".katex")).to_have_count(4)
    expect(drawn.locator(".hljs-keyword").first).to_have_text("def")
    assert {"KaTeX_Main", "KaTeX_Math"} <= set(loaded_fonts(page))


def test_it_installs_mends_its_copy_refuses_half_an_update_and_draws_offline(playwright, executable, site, tmp_path):
    def launch():
        return playwright.chromium.launch_persistent_context(tmp_path / "profile", **launch_options(executable))

    with static_host(site) as url, launch() as context:
        app, whole = App(context, url), version_of(site)
        app.wait_until_offline_ready()
        browser = context.new_cdp_session(app.page)
        assert browser.send("Page.getAppManifest")["errors"] == []
        assert browser.send("Page.getInstallabilityErrors")["installabilityErrors"] == []

        app.page.evaluate("async () => caches.delete((await caches.keys())[0])")
        app.page.reload()
        eventually(lambda: app.page.evaluate("async () => Boolean(await caches.match(location.href))"))

        page = (site / "index.html").read_bytes()
        newer = publish(site)
        (site / "index.html").write_bytes(page)
        assert app.page.evaluate(CHECK_FOR_UPDATE) == "redundant"
        (site / "index.html").write_bytes(page.replace(whole.encode(), newer.encode()))
        browser.send("Network.clearBrowserCache")

    with launch() as context:
        app = App(context, url)
        assert running_version(app.page) == whole
        assert_draws_maths_and_code(app.page)
        assert app.page.evaluate("async () => (await fetch('manifest.webmanifest')).json()")["name"] == "Tabmind"


def test_updates_during_a_reply_break_neither_of_two_tabs(context, site):
    with static_host(site) as url:
        first, oldest = App(context, url).load(), version_of(site)
        first.wait_until_offline_ready()
        second = App(context, url)
        expect(second.page.locator("#remark")).to_contain_text("not running in this tab")
        expect(first.page.locator("#update")).to_be_hidden()
        first.change_settings(replyForm={"kind": "regex", "text": "([a-z]{9} )+x{9}1"})
        first.in_worker(SLOW_STEPS)
        first.send("Go on and on.", max_tokens=4000, frequency_penalty=-2, seed=1)
        expect(first.articles.last).to_contain_text(re.compile("[a-z]{9} "))
        for _ in range(3):
            newest = publish(site)
            assert second.page.evaluate(CHECK_FOR_UPDATE) == "activated"
        assert kept_versions(first.page) == {oldest, newest}

        first.page.get_by_role("button", name="Update").click()
        expect(first.page.locator("#update")).to_contain_text("when the reply ends")
        with first.page.expect_navigation():
            first.page.get_by_role("button", name="Stop").click()
        assert running_version(first.page) == newest
        expect(first.articles.last).to_contain_text(re.compile("[a-z]{9} "))

        second.change_settings(replyForm={"kind": "", "text": ""})
        assert second.say("And you?")["content"]
        assert_draws_maths_and_code(second.page)
        assert running_version(second.page) == oldest
        second.page.get_by_role("button", name="Update").click()
        eventually(lambda: kept_versions(first.page) == {newest})
        assert first.errors == second.errors == []
