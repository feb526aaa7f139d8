"""A tiny trained model thinks and uses the tools, through real export and real inference, with no server."""

import base64
import json
import re
import zipfile

import pytest
from playwright.sync_api import expect

from support.agent_model import USER_TOOL
from support.app import App
from support.mcp_server import mcp_server
from support.servers import Server, tabmind
from tabmind_bench.browser import launch_options

DOT = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


@pytest.fixture(scope="module")
def loaded(playwright, executable, agent_model, new_home, tmp_path_factory):
    profile, options = tmp_path_factory.mktemp("profile"), launch_options(executable)
    server = Server("--model", agent_model, home=new_home())
    with server, playwright.chromium.launch_persistent_context(profile, **options) as context:
        App(context, server.url).load().wait_until_offline_ready()
    with playwright.chromium.launch_persistent_context(profile, **options) as context:
        yield App(context, server.url)


def ask(app, question):
    return app.say(question, max_tokens=200)


def cards(app):
    return app.page.get_by_role("group", name="Tool call")


def workspace(app):
    archive = zipfile.ZipFile(app.download("Zip"))
    return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize(("colour", "count"), [("green", 3), ("red", 2)])
def test_it_thinks_calls_two_tools_reads_their_results_and_answers(app, colour, count):
    app.upload({"colour.txt": f"{colour}\n".encode(), "items.txt": b"item\n" * count})
    reply = ask(app, "Which colour, and how many?")
    expect(app.articles.last).to_contain_text(f"There are {count} {colour} items.")
    expect(cards(app).locator("summary")).to_contain_text([re.compile("read.*Done"), re.compile("python.*Done")])
    expect(app.page.get_by_text("I need both files.")).to_be_hidden()
    app.page.get_by_text("Thought").first.click()
    expect(app.page.get_by_text("I need both files.")).to_be_visible()

    first = app.stored()[1]["stats"]
    assert reply["stats"]["cached_tokens"] == first["input_tokens"] + first["output_tokens"] - 1
    assert reply["run"]["stats"]["tool_seconds"] > 0 and reply["run"]["stats"]["memory_bytes"] > 10**6


def test_a_failed_call_is_retried(app):
    app.upload({"colour.txt": b"blue"})
    assert ask(app, "Read my color file.")["content"] == "It says blue."
    expect(cards(app).locator("summary")).to_contain_text(["Failed", "Done"])


def test_changes_show_as_diffs_and_images_and_can_be_undone_after_a_reload(app):
    app.upload({"colour.txt": b"green\n", "dot.png": DOT})
    assert ask(app, "Paint it.")["content"] == "Painted."
    assert workspace(app).items() >= {"colour.txt": b"blue\n", "copy.png": DOT}.items()
    app.page.reload()
    expect(cards(app).locator("del, ins")).to_have_text(["-green", "+blue"])
    expect(app.page.get_by_role("img", name="copy.png")).to_have_js_property("naturalWidth", 1)
    cards(app).first.get_by_role("button", name="Undo").click()
    expect(cards(app).first.get_by_role("button", name="Undone")).to_be_disabled()
    app.page.get_by_role("button", name="Files").click()
    assert workspace(app)["colour.txt"] == b"green\n"


def test_stop_ends_an_endless_loop_and_the_chat_goes_on(app):
    app.send("Spin.", max_tokens=200)
    expect(cards(app)).to_contain_text("Running")
    app.page.get_by_role("button", name="Stop").click()
    assert "stopped this call" in app.reply()["content"]
    app.page.get_by_role("button", name="Continue").click()
    expect(app.articles.last).to_contain_text("Stopped.")


def test_the_step_limit_pauses_and_continue_goes_on(app):
    app.replace_files({})
    ask(app, "Keep looking.")
    expect(app.page.get_by_text("The step limit was reached.")).to_be_visible()
    expect(cards(app)).to_have_count(10)
    app.upload({"hay.txt": b"needle"})
    app.page.get_by_role("button", name="Continue").click()
    expect(app.articles.last).to_contain_text("Found it.")


def test_the_file_panel_edits_downloads_and_deletes(app):
    page = app.page
    app.upload({"notes.txt": b"one\r\ntwo\r\n"})
    page.get_by_role("button", name="notes.txt").click()
    page.get_by_label("Contents").fill("one\nthree\n")
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="notes.txt").click()
    assert app.download("Download").read_bytes() == b"one\r\nthree\r\n"
    page.get_by_role("button", name="Delete", exact=True).click()
    expect(page.get_by_role("button", name="notes.txt")).to_have_count(0)
    page.get_by_role("button", name="Undo").click()
    expect(page.get_by_role("button", name="notes.txt")).to_have_count(1)


def test_a_reply_is_held_to_a_pattern_after_the_thought(app):
    app.change_settings(replyForm={"kind": "regex", "text": "[0-9]{4}!"}, tools=False, thinkingBudget=5)
    reply = ask(app, "Anything.")
    app.change_settings(replyForm={"kind": "", "text": ""}, tools=True, thinkingBudget=None)
    assert re.fullmatch("[0-9]{4}!", reply["content"])


def test_the_users_own_tools_run_and_an_mcp_call_waits_for_approval(app):
    page, calls = app.page, []
    with mcp_server(calls) as url:
        page.get_by_role("button", name="Settings").click()
        page.get_by_label("Your own tools").fill(USER_TOOL)
        page.get_by_role("button", name="Add an MCP server").click()
        page.get_by_label("Server URL").fill(f"{url}mcp")
        page.get_by_role("button", name="Save").click()
        for button, answer, expected in (("Deny", "Refused.", []), ("Allow", "It is 42 and rainy.", ["Oslo"])):
            app.new_chat()
            app.send("Use my tools.", max_tokens=200)
            page.get_by_role("button", name=button).click()
            assert (app.reply()["content"], calls) == (answer, expected)
    app.change_settings(toolSource="", servers=[])


@pytest.mark.thorough
def test_eval_scores_a_model_through_the_page(agent_model, executable, home):
    task = '[%s]\nprompt = "Read my color file."\nfiles."colour.txt" = "%s"\nanswer = "green"\n'
    (home / "tasks.toml").write_text(task % ("right", "green") + task % ("wrong", "red"), encoding="utf-8")
    done = tabmind(
        "eval", "--model", agent_model, "--tasks", "tasks.toml", "--json", env={"TABMIND_BROWSER": executable}
    )
    assert done.returncode == 0, done.stderr
    assert [task["passed"] for task in json.loads(done.stdout)["tasks"]] == [True, False]
