"""Faults of the network, of storage and of other tabs, while a model is fetched and kept."""

import hashlib
import random
import re
import shutil

import pytest
from playwright.sync_api import expect

from support.app import App
from support.hub import StandInHub
from support.reference import greedy_reply
from support.remote import Remote
from support.servers import Server
from tabmind_bench.browser import launch_options
from tabmind_export.folder import read_manifest

QUESTION = "Tell me about the sea."
SHARD = "onnx/model_q4f16.onnx_data"
MIB = 2**20


class Rig:
    """A browser with a profile on disk. Its tabs fetch the shard of `small` from the stand-in hub."""

    def __init__(self, context, server, hub, tiny):
        self.context, self.server, self.hub = context, server, hub
        self.shard = read_manifest(tiny).file(SHARD)
        self.expected = greedy_reply(tiny, QUESTION, 4)[1]
        self.remote = self.open_tab()
        self.app, self.page = self.remote.app, self.remote.app.page
        self._devtools = context.new_cdp_session(self.page)

    def url(self, path):
        return f"{self.hub.url}/maker/small/resolve/main/{path}"

    def open_tab(self):
        remote = Remote(App(self.context, self.server.url))
        remote.app.in_worker(f"faults.takeOverDownloads({self.url(SHARD)!r})")
        return remote

    def in_store(self, body):
        return self.app.in_worker(f"""(async () => {{
          const module = name => import(new URL(`storage/${{name}}.js`, location));
          const modules = await Promise.all(["models", "checks", "download"].map(module));
          const [store, {{dropDamaged}}, {{download}}] = modules;
          {body}
        }})()""")

    def download(self, content, served=None):
        """The error, if there is one."""
        (self.hub.folder / "maker/small/big_data").write_bytes(served or content)
        wanted = {"url": self.url("big_data"), "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        control = "{signal: new AbortController().signal, onProgress() {}}"
        return self.in_store(f"return download('small', {wanted}, {control}).catch(String)")

    def write(self, name, text, *, at=0):
        self.in_store(f"""const handle = await (await store.folderOf('small')).getFileHandle({name!r});
            const file = await handle.createSyncAccessHandle();
            file.write(new TextEncoder().encode({text!r}), {{at: {at}}});
            file.close();""")

    def leave_room(self, free):
        origin = {"origin": self.server.url.rstrip("/")}
        used = self._devtools.send("Storage.getUsageAndQuota", origin)["usage"]
        self._devtools.send("Storage.overrideQuotaForOrigin", origin | ({"quotaSize": used + free} if free else {}))


@pytest.fixture(scope="module")
def shared(playwright, executable, tiny, new_home):
    home = new_home()
    with StandInHub(home / "hub") as hub:
        small = shutil.copytree(tiny, hub.folder / "maker/small")
        launch = playwright.chromium.launch_persistent_context
        with Server("--model", small, tiny, home=home) as server, launch("", **launch_options(executable)) as context:
            yield Rig(context, server, hub, tiny)


@pytest.fixture
def rig(shared):
    yield shared
    shared.hub.resume.set()
    shared.leave_room(None)
    shared.remote.delete("small")
    shared.app.in_worker("faults.waits = []; faults.stallMs = 60_000")
    shared.hub.reset()


CONTENT = random.Random(0).randbytes(300_000)


@pytest.mark.parametrize(
    "faults",
    [["cut", "cut"], ["cut", 503, 429], ["cut", "ignored range"], ["cut", "earlier range"], ["flipped byte"]],
    ids=str,
)
def test_a_download_survives_passing_faults(rig, faults):
    rig.hub.faults += faults
    assert rig.download(CONTENT) is None
    assert rig.hub.ranges()[1] == (len(CONTENT) // 2 if faults[0] == "cut" else 0)


def test_a_stalled_download_resumes(rig):
    rig.app.in_worker("faults.stallMs = 2000")
    rig.hub.faults.append("pause")
    assert rig.download(CONTENT) is None and rig.hub.sent == len(CONTENT)


def test_retries_back_off_and_wait_as_long_as_the_server_asks(rig):
    rig.hub.faults += [500, 500, (429, {"RateLimit": '"resolvers";r=0;t=90'}), (503, {"Retry-After": 30})]
    assert rig.download(CONTENT) is None
    assert rig.app.in_worker("faults.waits") == [0.5, 1, 90, 30]


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        (["one byte"] * 7, "connection failed"),
        ([(429, {"Retry-After": 86_400})], "429"),
        (["flipped byte"] * 2, "SHA-256"),
        (["cut", "login page"], "login page"),
    ],
)
def test_a_bad_download_ends_and_is_never_taken_for_whole(rig, faults, message):
    rig.hub.faults += faults
    assert message in rig.download(CONTENT)
    assert rig.in_store("return store.checkedSizes('small')") == "{}"
    assert rig.download(CONTENT) is None
    assert "login page" not in faults or rig.hub.ranges()[-1] == len(CONTENT) // 2


def test_a_model_that_changes_during_its_download_is_fetched_as_it_is_now(rig):
    rig.app.in_worker("""{
      const original = fetch;
      fetch = async (url, options) => {
        const response = await original(url, options);
        if (!String(url).endsWith("manifest.json")) return response;
        fetch = original;
        const manifest = await response.json();
        manifest.files.at(-1).sha256 = "0".repeat(64);
        return Response.json(manifest);
      };
    }; 0""")
    assert rig.remote.load("small")["type"] == "Loaded"
    assert "0" * 64 not in rig.in_store("return store.allSizes('small')")


def test_by_keyboard_a_download_asks_to_persist_and_pauses_and_resumes(rig):
    page, keys = rig.page, rig.page.keyboard
    page.evaluate("navigator.storage.persist = async () => (window.askedToPersist = true); 0")
    rig.hub.faults.append("pause")
    rig.app.choose("small").page.get_by_role("radio", name="small").focus()
    keys.press("Enter")
    expect(page.locator("#loading-detail")).to_contain_text("0.3 MB of")
    keys.press("Tab")
    keys.press("Enter")
    expect(page.locator("#loading-step")).to_contain_text("Paused")
    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    assert rig.remote.command("list", ["Choices"], wishes={})[-1]["choices"][0]["missing_bytes"] == rig.shard.size // 2
    keys.press("Enter")
    expect(page.locator("#backend")).to_be_visible()
    expect(rig.app.box).to_be_focused()
    assert rig.hub.ranges() == [0, rig.shard.size // 2] and page.evaluate("askedToPersist")


def test_too_little_quota_is_found_before_the_download(rig):
    rig.leave_room(8 * MIB)
    assert re.search(r"needs 0.5 MB of storage", rig.remote.load("small")["error"])
    assert rig.hub.requests == []


def test_a_disk_that_fills_midway_leaves_room_for_chats_and_resumes(rig):
    content = random.Random(1).randbytes(40 * MIB)
    rig.remote.load("tiny")
    rig.leave_room(33 * MIB)
    assert "storage is full" in rig.download(content)
    rig.app.new_chat()
    assert rig.app.say(QUESTION, max_tokens=4)["content"] == rig.expected
    rig.leave_room(None)
    assert rig.download(content) is None and rig.hub.ranges()[-1] >= 15 * MIB


@pytest.mark.parametrize("harm", ["evicted", "overwritten", "rotted", "rotted a week ago", "record"])
def test_harm_to_a_stored_model_is_noticed_and_only_that_file_is_fetched_again(rig, harm):
    assert rig.remote.load("small")["type"] == "Loaded"
    rig.remote.command("unload", ["Unloaded"])
    rig.hub.reset()
    name = rig.shard.sha256
    if harm == "evicted":
        rig.in_store(f"await (await store.folderOf('small')).removeEntry({name!r})")
    elif harm == "record":
        rig.write("record.json", "\x01")
    elif harm == "overwritten":
        rig.write(name, "x", at=1000)
    else:  # no date shows it. These bytes are NaN as 16-bit floats.
        rig.write(name, "\x7f" * (rig.shard.size if harm == "rotted" else 1))
        rig.in_store(f"await store.markChecked('small', {name!r})")
    if harm == "rotted a week ago":
        rig.in_store("""const now = Date.now;
            Date.now = () => now() + 8 * 24 * 3600 * 1000;
            for (let load = 0; load < 6; load++) await dropDamaged('small', false);
            Date.now = now;""")
    rig.app.in_worker(
        "{ const f = fetch; self.asked = []; fetch = (url, o) => (asked.push(String(url)), f(url, o)) }; 0"
    )
    assert rig.remote.load("small")["label"] == "WebGPU · q4f16"
    assert rig.remote.answer(QUESTION) == rig.expected
    assert rig.hub.ranges() == ([] if harm == "record" else [0])
    assert not any(url.endswith(("tokenizer.json", ".onnx")) for url in rig.app.in_worker("asked"))


def test_a_stored_model_loads_unhashed_behind_a_login_page_and_deleting_it_frees_only_its_bytes(rig):
    rig.remote.load("tiny")
    before = rig.in_store("return store.allSizes('tiny')"), rig.app.stored()
    rig.remote.load("small")
    rig.app.in_worker("""self.real = [fetch, Blob.prototype.stream];
        fetch = (url, o) => String(url).includes("/app/") ? real[0](url, o) : Promise.resolve(new Response("<html>"));
        Blob.prototype.stream = function () {
          self.hashed ||= /^[0-9a-f]{64}$/.test(this.name);
          return real[1].call(this);
        }; 0""")
    assert not rig.remote.command("list", ["Choices"], wishes={})[-1]["online"]
    rig.in_store("await dropDamaged('small', false)")
    assert not rig.app.in_worker("self.hashed")
    assert rig.remote.load("small")["type"] == "Loaded"
    rig.app.in_worker("[fetch, Blob.prototype.stream] = real; 0")
    usage = "navigator.storage.estimate().then(({usageDetails}) => usageDetails.fileSystem)"
    used = rig.page.evaluate(usage)
    rig.remote.delete("small")
    assert used - rig.page.evaluate(usage) > rig.shard.size
    assert (rig.in_store("return store.allSizes('tiny')"), rig.app.stored()) == before


def test_a_window_with_no_file_storage_says_why(rig):
    rig.app.in_worker("navigator.storage.getDirectory = () => Promise.reject(new DOMException('', 'SecurityError')); 0")
    notice = rig.remote.command("start", ["Unloaded"], wishes={}, last_model=None)[-1]
    rig.app.in_worker("delete navigator.storage.getDirectory")
    assert "private window" in notice["error"]


def test_two_tabs_share_one_download_and_one_gpu_and_either_can_be_killed(rig):
    rig.remote.load("tiny")
    other = rig.open_tab()
    assert other.answer(QUESTION) == rig.expected
    assert rig.app.in_worker("faults.gpuBytes()") == 0 < other.app.in_worker("faults.gpuBytes()")

    rig.hub.faults.append("pause")
    other.app.choose("small").load_button.click()
    expect(other.app.page.locator("#loading-detail")).to_contain_text("0.3 MB of")
    assert rig.remote.answer(QUESTION) == rig.expected
    assert "Another tab is downloading" in rig.remote.delete("small")["error"]

    rig.app.choose("small").load_button.click()
    expect(rig.page.locator("#loading-step")).to_contain_text("Another tab")
    other.app.page.close()
    assert rig.remote.answer(QUESTION) == rig.expected
    assert rig.app.text("current-model") == "small" and rig.hub.ranges() == [0, rig.shard.size // 2]
