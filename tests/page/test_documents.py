"""Attaching files in the page."""

import re

import pytest
from playwright.sync_api import expect

from support.app import App
from support.documents import docx, drawing, paragraph, pdf, report
from support.servers import Server
from tabmind_bench.browser import launch_options
from tabmind_export.progress import ignore
from tabmind_server.models.embedder import StoredEmbedder
from tabmind_server.models.store import models_folder

REPORT = report(p7="The physician prescribed rest.", p31="Invoice ZX-4471 was paid in March.")
SEND_FILE = """([kind, target, name]) => {
    const data = new DataTransfer();
    data.items.add(new File([name], name));
    const fields = { bubbles: true, cancelable: true, dataTransfer: data, clipboardData: data };
    document.querySelector(target).dispatchEvent(new (kind === "drop" ? DragEvent : ClipboardEvent)(kind, fields));
}"""


@pytest.fixture(scope="module")
def server(tiny, new_home):
    """Its home shares the embedding model that the tests keep."""
    stored, home = StoredEmbedder(), new_home()
    stored.fetch_all(ignore)
    (home / "models").mkdir()
    (home / "models" / stored.name).symlink_to(models_folder() / stored.name, target_is_directory=True)
    with Server("--model", tiny, home=home) as running:
        yield running


def pick(app, files):
    with app.page.expect_file_chooser() as chooser:
        app.page.get_by_role("button", name="Attach", exact=True).click()
    chooser.value.set_files([{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()])


def chips(app):
    return app.page.locator("#attachments li")


def passages(app):
    """Those of the last answer, as shown."""
    shown = app.page.locator(".passages").last
    shown.locator("summary").click()
    return shown


def derived_bytes(app):
    return app._in_module("documents/store.js", "module.bytesUsed()")


def test_dropped_and_pasted_files_are_attached_and_a_drop_on_the_panel_only_uploads(app):
    app.page.get_by_role("button", name="Files").click()
    for event in (["drop", "#files", "a.txt"], ["drop", "main", "b.txt"], ["paste", "#message", "<b>.txt"]):
        app.page.evaluate(SEND_FILE, event)
    expect(chips(app)).to_have_text([re.compile(r"^b\.txt5 B"), re.compile(r"^<b>\.txt7 B")])
    assert set(app.files()) >= {"a.txt", "b.txt", "<b>.txt"}
    app.page.get_by_role("button", name="Remove <b>.txt").click()
    app.say("Hello")
    assert [file["text"] for file in app.stored()[0]["attachments"]] == ["b.txt"]


def test_each_unreadable_file_is_named_with_its_cause_and_python_survives(app):
    deep = pdf(drawing("a") + b" " + b"[<</a " * 100_000)
    pick(
        app,
        {
            "scan.pdf": pdf(""),
            "locked.pdf": pdf("a", password="x", algorithm="AES-128"),
            "open.pdf": pdf("a", password=""),
            "deep.pdf": deep,
            "fine.pdf": pdf("a"),
        },
    )
    expect(chips(app)).to_have_text([re.compile(r"^fine\.pdf1 page")])
    causes = r"scan.pdf has no text.*\nlocked.pdf is encrypted.*\nopen.pdf is encrypted.*\ndeep.pdf is "
    expect(app.page.locator("#attachments").get_by_role("alert")).to_have_text(re.compile(causes))
    app.page.get_by_role("button", name="Remove fine.pdf").click()


def test_reading_shows_its_progress_and_can_be_cancelled(app):
    pick(app, {"long.pdf": pdf(*[drawing("a") * 300] * 1000), "next.txt": b"a"})
    expect(chips(app).first).to_contain_text(" of 1,000")
    before = derived_bytes(app)
    app.page.get_by_role("button", name="Remove long.pdf").click()
    expect(chips(app)).to_have_text([re.compile(r"^next\.txt1 B")])
    assert derived_bytes(app) == before
    app.page.get_by_role("button", name="Remove next.txt").click()


def test_an_answer_shows_its_passages_and_deleting_the_file_empties_the_index(app):
    before = derived_bytes(app)
    pick(app, {"report.pdf": REPORT})
    expect(chips(app)).to_contain_text(["40 pages"])
    expect(app.page.locator("#indexing")).to_contain_text("Indexing report.pdf")
    expect(app.page.locator("#indexing")).to_be_hidden()
    app.say("What did a doctor advise?")
    expect(passages(app).locator("figure").first).to_have_text("report.pdf, page 7The physician prescribed rest.")
    prompt_tokens = app.stored()[-1]["stats"]["input_tokens"]
    assert app.say("And ZX-4471?")["stats"]["cached_tokens"] >= prompt_tokens
    expect(passages(app).locator("figcaption").first).to_have_text("report.pdf, page 31")
    app._in_module("ui/file-changes.js", "module.changeFiles([['report.pdf', undefined]])")
    assert derived_bytes(app) == before + StoredEmbedder().manifest("cpu").size


def test_after_a_restart_with_no_server_pdf_and_docx_open_and_search_does_what_it_can(
    playwright, executable, server, tmp_path
):
    """It stops the module's server, so it comes last."""

    def launch():
        return playwright.chromium.launch_persistent_context(tmp_path, **launch_options(executable))

    with launch() as context:
        app = App(context, server.url).load()
        pick(app, {"long.txt": b"word " * 5000})
        expect(app.page.locator("#indexing")).to_contain_text("Indexing long.txt")
        app.page.get_by_role("button", name="Pause", exact=True).click()
        app.page.get_by_role("button", name="Remove long.txt").click()
        app.wait_until_offline_ready()
    server.stop()
    with launch() as context:
        app = App(context, server.url)
        pick(app, {"r.pdf": REPORT, "short.pdf": pdf("Open to all"), "d.docx": docx(paragraph("Word"))})
        expect(chips(app)).to_contain_text(["40 pages", "1 page", " B"], timeout=180_000)
        expect(app.page.locator("#indexing")).to_contain_text("Indexing r.pdf")
        expect(app.page.locator("#indexing")).to_be_hidden()
        app.say("What did a doctor advise?")
        assert [file["text"] for file in app.stored()[0]["attachments"]] == ["", "[Page 1]\nOpen to all", "Word"]
        expect(passages(app).locator("figcaption").first).to_have_text("r.pdf, page 7")
        app._in_module("documents/store.js", "module.deleteAll()")
        app.page.reload()
        expect(app.articles).to_have_count(2)
        app.say("Which invoice?")
        expect(passages(app)).to_contain_text(re.compile("page 31.*keywords only.*needs a connection", re.DOTALL))
