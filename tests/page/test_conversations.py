"""Keeping, finding, branching and moving conversations."""

import json
import re
import time
import uuid
import zipfile

from playwright.sync_api import expect

from support.app import App
from support.chats import chatgpt_export
from support.reference import greedy_reply
from tabmind.conversations.records import new_message

QUESTION = "Tell me about the sea."
ODD = "odd \ud800 \0 🌍 漢字 <|im_end|>"
FULL_DISK = """() => {
  const put = IDBObjectStore.prototype.put;
  globalThis.freeSpace = () => { IDBObjectStore.prototype.put = put };
  IDBObjectStore.prototype.put = () => { throw new DOMException("The disk is full.", "QuotaExceededError") };
}"""


def chat(title, *texts):
    own_id = str(uuid.uuid4())
    ids = [None, *(f"{own_id}-{place}" for place in range(len(texts)))]
    messages = [
        new_message(ids[place + 1], ids[place], ("user", "assistant")[place % 2], text, conversation=own_id)
        for place, text in enumerate(texts)
    ]
    return {"id": own_id, "title": title, "updated": time.time() * 1000, "leaf": ids[-1], "messages": messages}


def button(app, name):
    return app.page.get_by_role("button", name=name, exact=True)


def link(app, title):
    return app.page.get_by_role("link", name=title)


def pick(app, title, item):
    app.page.get_by_role("listitem").filter(has=link(app, title)).get_by_role("button").click()
    app.page.get_by_role("menuitem", name=item).click()


def opened(app, tree):
    app.add_chats([tree])
    link(app, tree["title"]).click()
    expect(link(app, tree["title"])).to_have_attribute("aria-current", "true")


def contents(app):
    return [message["content"] for message in app.stored()]


def press(app, name):
    app.page.evaluate("tap.end = null")
    button(app, name).last.click()


def take_in(app, name, content):
    app.page.set_input_files("#import-input", {"name": name, "mimeType": "", "buffer": content})


def start_long_reply(app, question):
    app.send(question, max_tokens=3000, seed=1)
    expect(app.articles.last).to_have_text(re.compile(".{8}", re.DOTALL))


def test_editing_and_regenerating_make_branches_with_arrows(app, tiny):
    first = app.say(QUESTION)
    press(app, "Regenerate")
    again = app.reply()
    assert again["id"] != first["id"] and again["stats"]["input_tokens"] == first["stats"]["input_tokens"]
    expect(app.page.get_by_role("group", name="Branch 2 of 2")).to_be_visible()
    app.box.press("ArrowUp")
    app.page.get_by_label("Your edited text").fill("And the moon?")
    press(app, "Submit")
    assert app.reply()["stats"]["input_tokens"] == greedy_reply(tiny, "And the moon?", 0)[0]
    button(app, "Previous branch").press("Enter")
    expect(app.articles.first).to_have_text(QUESTION)
    expect(button(app, "Previous branch").first).to_be_focused()
    expect(app.page.get_by_role("group", name="Branch")).to_have_text(["1 / 2", "2 / 2"])


def test_a_refused_edit_keeps_the_old_branch_and_the_text(app):
    opened(app, chat("Refused edit", "Short", "Fine"))
    app.box.press("ArrowUp")
    app.page.get_by_label("Your edited text").fill("q" * 5000)
    press(app, "Submit")
    expect(app.box).to_have_value("q" * 5000)
    expect(app.articles).to_have_text(["Short", "Fine"])


def test_continue_goes_on_in_the_same_message(app):
    cut = app.say("Count the waves.", max_tokens=4)
    press(app, "Continue")
    whole = app.reply()
    assert (
        whole["id"] == cut["id"] and whole["content"].startswith(cut["content"]) and whole["content"] != cut["content"]
    )


def test_a_reply_that_another_tab_has_continued_too_becomes_a_branch(app):
    cut = app.say("Count the gulls.", max_tokens=4)
    elsewhere = {"id": cut["id"], "changes": {"content": "From the other tab", "revision": cut["revision"] + 1}}
    app._in_module("storage/conversations.js", "module.changeMessage(value.id, value.changes)", elsewhere)
    press(app, "Continue")
    assert app.reply()["content"].startswith(cut["content"])
    button(app, "Previous branch").click()
    expect(app.articles.last).to_have_text("From the other tab")


def test_a_reply_goes_on_behind_another_chat(app):
    start_long_reply(app, "In the background")
    button(app, "New chat").click()
    expect(app.page.locator("li[aria-busy=true]")).to_have_text("In the background")
    link(app, "In the background").click()
    expect(app.articles.last).to_have_attribute("aria-busy", "true")
    app.page.keyboard.press("Escape")
    assert app.reply()["ending"] == "cancelled"


def test_a_failed_save_is_shown_keeps_the_text_and_is_tried_again(app):
    app.page.evaluate(FULL_DISK)
    try:
        app.send("On a full disk")
        app.ending()
        app.new_chat()
        link(app, "On a full disk").click()
        expect(app.page.locator("#problem")).to_contain_text(re.compile("could not be saved.*disk is full"))
        expect(app.articles).to_have_count(2)
        assert app.stored() == []
        with app.page.expect_download() as download:
            pick(app, "On a full disk", "Export as Markdown")
        assert "## You\n\nOn a full disk" in download.value.path().read_text(encoding="utf-8")
    finally:
        app.page.evaluate("freeSpace()")
    expect(app.page.locator("#problem")).to_be_empty()
    assert app.reply()["ending"] == "length"


def test_rename_and_pin_outlast_the_next_reply(app):
    opened(app, chat("Old name", "Hi", "Hello"))
    pick(app, "Old name", "Rename")
    app.page.keyboard.type("Better name\n")
    pick(app, "Better name", "Pin")
    app.say("More.")
    app.add_chats([chat("A newer one", "Hi")])
    expect(link(app, "A newer one")).to_be_visible()
    expect(app.page.locator("#chats ul").first).to_have_text("Better name")


def test_a_deleted_chat_comes_back_with_undo_and_is_erased_without(app):
    tree = chat("Doomed", "Hi", "Hello")
    opened(app, tree)
    pick(app, "Doomed", "Delete")
    expect(app.articles).to_have_count(0)
    app.page.keyboard.press("Enter")  # Undo has the focus
    expect(app.articles).to_have_text(["Hi", "Hello"])
    app._in_module("storage/conversations.js", "module.changeConversation(value, {deleted: 1})", tree["id"])
    app._in_module("ui/chat-row.js", "module.eraseDeleted()")
    assert app._in_module("storage/conversations.js", "module.readMessage(value)", tree["leaf"]) is None


def test_search_ignores_case_and_accents_and_opens_the_branch_that_matches(app):
    tree = chat("Desserts", "Which one?", "Try the Crème brûlée <b>today</b>.")
    other = tree["messages"][1] | {"id": "other", "content": "Sorbet.", "created": 5}
    app.add_chats([tree | {"leaf": "other", "messages": [*tree["messages"], other]}, chat("Soups", "Creme of leek")])
    app.page.keyboard.press("Control+k")
    app.page.keyboard.type('"CREME BRULEE" which')
    expect(app.page.locator("#chats a")).to_have_text(["DessertsTry the Crème brûlée <b>today</b>."])
    expect(app.page.locator("#chats mark")).to_have_text("Crème brûlée")
    app.page.keyboard.press("Enter")
    expect(app.articles.last).to_contain_text("Crème brûlée")


def test_copy_gives_the_markdown(app):
    app.page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    opened(app, chat("To copy", "Hi", "**Bold**"))
    button(app, "Copy reply").click()
    assert app.page.evaluate("navigator.clipboard.readText()") == "**Bold**"


def test_shift_enter_and_a_composition_do_not_send(app):
    app.box.fill("a")
    app.box.press("Shift+Enter")
    for marks in ({"isComposing": True}, {"keyCode": 229}):
        app.box.dispatch_event("keydown", {"key": "Enter"} | marks)
    expect(app.box).to_have_value("a\n")
    expect(app.articles).to_have_count(0)


def test_send_works_from_the_moment_that_it_is_enabled(context, server):
    app = App(context, server.url).load()
    app.page.add_init_script("""new MutationObserver((_, observer) => {
      const send = document.querySelector("#send:enabled");
      if (!send) return;
      observer.disconnect();
      document.getElementById("message").value = "Early";
      send.click();
    }).observe(document, {childList: true, subtree: true, attributes: true})""")
    app.change_settings(sampling={"max_tokens": 2})
    app.page.reload()
    app.reply()
    assert contents(app)[-2] == "Early"


def test_the_view_follows_a_reply_until_the_user_scrolls_away(app):
    left = "scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight"
    opened(app, chat("Tall", *["Line\n\nline"] * 40))
    expect(app.articles).to_have_count(40)
    start_long_reply(app, "More.")
    app.page.wait_for_function(f"() => {left} < 2")
    app.articles.last.hover()
    app.page.mouse.wheel(0, -600)
    app.page.wait_for_function(f"() => {left} >= 600")
    top = app.page.evaluate("scroller.scrollTop")
    app.page.keyboard.press("Escape")
    app.reply()
    assert app.page.evaluate("scroller.scrollTop") == top
    button(app, "Go to the end").click()
    assert app.page.evaluate(left) < 2


def test_an_export_imports_back_with_odd_text_and_without_servers(app):
    unsafe = {"systemPrompt": "Be odd.", "servers": [{"url": "u", "token": "secret", "ask": False}], "toolSource": "x"}
    tree = chat("Odd text", ODD, ODD) | {"settings": unsafe}
    app.add_chats([tree])
    app.replace_files({"kept.txt": "kept"})
    with app.page.expect_download() as download:
        pick(app, "Odd text", "Export as JSON")
    exported = json.loads(download.value.path().read_bytes())
    assert exported["conversations"][0]["settings"] == {"systemPrompt": "Be odd."}
    pick(app, "Odd text", "Delete")
    app.replace_files({})
    exported["conversations"][0]["settings"] = unsafe
    take_in(app, "chats.json", json.dumps(exported).encode())
    expect(app.page.locator("#toast")).to_have_text("Imported 1 chat and 1 file.")
    read = "JSON.stringify(await module.readTree(value))"
    back = json.loads(app._in_module("storage/conversations.js", read, tree["id"]))
    assert [message["content"] for message in back["messages"]] == [ODD, ODD]
    assert (back["settings"], app.files()) == ({"systemPrompt": "Be odd."}, {"kept.txt": "kept"})
    link(app, "Odd text").click()
    expect(app.articles).to_have_count(2)
    assert app.say("And so?")["ending"] == "length"


def test_chatgpts_zip_is_imported_and_exported_as_markdown(app, tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("conversations.json", json.dumps(chatgpt_export()))
    take_in(app, "export.zip", (tmp_path / "export.zip").read_bytes())
    link(app, "A café").click()
    expect(app.page.get_by_role("group", name="Tool call")).to_contain_text("Done")
    with app.page.expect_download() as download:
        pick(app, "A café", "Export as Markdown")
    assert download.value.suggested_filename.startswith("A-café-")
    assert download.value.path().read_text(encoding="utf-8").endswith("It is Café Lune.\n")


def test_a_bad_import_names_its_cause(app):
    take_in(app, "bad.json", b'[{"role": "user", "content": 3}]')
    expect(app.page.locator("#problem")).to_contain_text(re.compile("Nothing was imported from bad.json.*content must"))


def test_right_to_left_text_runs_from_the_right(app):
    opened(app, chat("Hebrew", "שלום!", "مرحبا!"))
    mark_is_leftmost = """article => {
      const text = document.createTreeWalker(article, NodeFilter.SHOW_TEXT).nextNode();
      const [first, last] = [0, text.length - 1].map(place => {
        const range = new Range();
        range.setStart(text, place);
        range.setEnd(text, place + 1);
        return range.getBoundingClientRect().x;
      });
      return last < first;
    }"""
    assert [article.evaluate(mark_is_leftmost) for article in app.articles.all()] == [True, True]


def test_the_keyboard_reaches_a_chat_and_its_menu(app):
    app.add_chats([chat("Second by key", "Two"), chat("First by key", "One")])
    link(app, "First by key").focus()
    for key in ("ArrowDown", "Tab", "Enter"):
        app.page.keyboard.press(key)
    expect(app.page.get_by_role("menuitem", name="Rename")).to_be_focused()
    for key in ("Escape", "Shift+Tab", "Enter"):
        app.page.keyboard.press(key)
    expect(app.articles).to_have_text(["Two"])
    expect(app.box).to_be_focused()


def test_a_reload_keeps_the_reply_so_far_and_each_chats_draft(app):
    app.box.fill("Draft of a new chat")
    opened(app, chat("Reloaded", "Hi", "Hello"))
    start_long_reply(app, QUESTION)
    app.box.fill("Half a thought")
    seen = app._in_module("ui/conversation.js", "module.shown.thread.path.at(-1).content")
    app.page.wait_for_timeout(1000)
    app.page.reload()
    expect(app.page.get_by_text("This reply was interrupted.")).to_be_visible()
    expect(button(app, "Continue")).to_be_visible()
    expect(app.box).to_have_value("Half a thought")
    assert contents(app)[-1].startswith(seen)
    app.new_chat()
    expect(app.box).to_have_value("Draft of a new chat")


RELEASED = """async trees => {
  const opening = indexedDB.open("tabmind", 1);
  opening.onupgradeneeded = () => {
    opening.result.createObjectStore("conversations", {keyPath: "id"});
    opening.result.createObjectStore("messages", {keyPath: "id"}).createIndex("conversation", "conversation");
  };
  await new Promise(resolve => { opening.onsuccess = resolve });
  const transaction = opening.result.transaction(["conversations", "messages"], "readwrite");
  for (const {messages, ...conversation} of trees) {
    transaction.objectStore("conversations").put(conversation);
    for (const message of messages) transaction.objectStore("messages").put(message);
  }
  await new Promise(resolve => { transaction.oncomplete = resolve });
}"""


def test_the_first_releases_database_opens_whole_without_python_and_tabs_follow_each_other(context, server):
    tree = chat("Released", "Read it.", "", "green", "It says green.")
    _, step, result, _ = tree["messages"]
    step |= {
        "reasoning": "I read.",
        "tool_calls": [{"id": "c", "name": "read", "arguments": {}}],
        "ending": "tool_calls",
    }
    outcome = {"seconds": 0.5, "change": None, "images": [], "failed": False}
    result |= {"role": "tool", "tool_call_id": "c", "outcome": outcome}
    context.add_init_script("globalThis.Worker = class extends EventTarget { postMessage() {} terminate() {} }")
    first, second = context.new_page(), context.new_page()
    first.goto(f"{server.url}service-worker.js")
    first.evaluate(RELEASED, [tree])
    for page in (first, second):
        page.goto(server.url)
        expect(page.get_by_role("article")).to_contain_text(["Read it.", "Done · 0.5 s", "It says green."])
    first.get_by_role("button", name="Options").click()
    first.get_by_role("menuitem", name="Rename").click()
    first.keyboard.type("Renamed\n")
    expect(second.get_by_role("link", name="Renamed")).to_be_visible()
