import json
import re

import pytest
from playwright.sync_api import expect

KEY = "tabmind-settings"
RELEASED = {
    "format": 1,
    "model": "tiny",
    "wishes": {"tiny": {"device": None, "context": 512}},
    "sampling": {"temperature": 0.5, "top_k": 3, "stop": ["END"]},
    "systemPrompt": "Be brief.",
    "thinking": False,
    "thinkingBudget": 9,
    "replyForm": {"kind": "regex", "text": "a+"},
    "tools": False,
    "toolSource": "def f(): ...",
    "servers": [{"url": "https://mcp.example/", "token": "secret", "ask": True}],
}


@pytest.fixture
def page(app):
    before = app.page.evaluate("key => localStorage[key]", KEY)
    yield app.page
    app.page.keyboard.press("Escape")
    store(app.page, before)


def store(page, text):
    page.evaluate("([key, text]) => localStorage[key] = text", [KEY, text])


def call(app, expression, value=None):
    return app._in_module("storage/settings.js", f"module.{expression}", value)


def open_settings(page, name="Replies"):
    page.get_by_role("button", name="Settings").click()
    page.get_by_role("button", name=name).click()


def save(page):
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_released_settings_open_whole(app, page):
    store(page, json.dumps(RELEASED))
    assert call(app, "readSettings()").items() >= RELEASED.items()


@pytest.mark.parametrize("text", ["{", "null", "[1]", '{"sampling": 1, "servers": [null, {}], "replyForm": null}'])
def test_damaged_settings_give_way_to_the_defaults(app, page, text):
    store(page, "{}")
    defaults = call(app, "readSettings()")
    store(page, text)
    assert call(app, "readSettings()") == defaults


def test_only_sound_values_and_no_servers_or_code_are_portable(app):
    sampling = {"seed": 1, "top_p": "high", "constructor": 2}
    mixed = RELEASED | {"sampling": sampling, "thinking": "no", "thinkingBudget": -1, "replyForm": {"kind": "eval"}}
    assert call(app, "portable(value)", mixed) == {"sampling": {"seed": 1}, "systemPrompt": "Be brief.", "tools": False}


def test_a_chat_keeps_its_own_values_and_follows_the_global_ones_in_the_rest(app, page):
    open_settings(page)
    page.get_by_label("Hold replies to").select_option("regex")
    page.get_by_label("This chat only").check()  # what was entered is carried over
    page.get_by_label("Schema, expression").fill("[0-9]{30}")
    page.get_by_label("Context limit").fill("256")
    save(page)
    reply = app.say("A number?", max_tokens=5)
    assert re.fullmatch("[0-9]{5,29}", reply["content"]) and reply["stats"]["capacity"] == 256
    open_settings(page)
    expect(page.get_by_label("This chat only")).to_be_checked()
    page.keyboard.press("Escape")
    app.new_chat()
    assert app.say("A number?")["stats"]["capacity"] > 256


def test_a_preset_is_kept_applied_and_removed(app, page):
    open_settings(page)
    page.get_by_label("System prompt").fill("Answer in verse.")
    page.get_by_label("Name for these values").fill("Poet")
    page.keyboard.press("Enter")
    presets = page.get_by_role("combobox", name="Preset")
    presets.select_option("Defaults")
    expect(page.get_by_label("System prompt")).to_have_value("")
    presets.select_option("Poet")
    page.get_by_role("button", name="Remove preset").click()
    save(page)
    assert call(app, "readSettings()").items() >= {"systemPrompt": "Answer in verse.", "presets": []}.items()


def test_a_failed_save_is_shown_and_the_text_stays(page):
    open_settings(page)
    page.get_by_label("System prompt").fill("Keep me. " * 100)
    page.evaluate("""() => {
      for (let size = 2 ** 23; size > 100; size /= 2) try { localStorage[`filler${size}`] = "x".repeat(size) } catch {}
    }""")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Not saved")
    page.evaluate("Object.keys(localStorage).forEach(key => key.startsWith('filler') && localStorage.removeItem(key))")
    expect(page.get_by_label("System prompt")).to_have_value("Keep me. " * 100)


def test_the_speed_test_and_the_adapter_are_in_the_copied_report(page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    open_settings(page, "Diagnostics")
    page.get_by_role("button", name="Run speed test").click()
    expect(page.locator("#speed-test-state")).to_have_text("Done.")
    page.get_by_role("button", name="Copy report").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    report = page.evaluate("navigator.clipboard.readText()")
    for line in ("Model: tiny", r"Writing a reply: [\d.]+ tokens/s", r"Memory in use: \d", r"Largest binding.*: \d"):
        assert re.search(line, report)


def test_the_storage_page_frees_each_thing_and_no_other(app, page):
    app.say("Hello")
    app.replace_files({"a.txt": "a" * 5000})
    app.wait_until_offline_ready()
    open_settings(page, "Storage")
    expect(page.locator("#persistence")).to_contain_text("persistent")
    page.on("dialog", lambda question: question.accept())
    names = ["Chats", "Workspace", "Offline copy", "Model tiny"]
    while names:
        for name in names:
            expect(page.get_by_role("button", name=f"Delete: {name}")).to_be_enabled()
        name = names.pop(0)
        page.get_by_role("button", name=f"Delete: {name}").click()
        expect(page.get_by_role("button", name=f"Delete: {name}", disabled=False)).to_have_count(0)
    expect(page.locator("article")).to_have_count(0)
    assert app.files() == {} and page.evaluate("caches.keys()") == []
