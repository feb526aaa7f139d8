"""axe-core over the whole page, in each of its states."""

import pytest
from playwright.sync_api import expect

from support.app import App
from support.markdown import SAMPLE, draw
from support.servers import ROOT, Server
from tabmind_export.progress import ignore
from tabmind_server.site import npm

PHONE = {"width": 390, "height": 800}
FINDINGS = """async () => {
  await Promise.allSettled(document.getAnimations()
    .filter(animation => animation.effect.getTiming().iterations < Infinity).map(animation => animation.finished));
  const {violations} = await axe.run({resultTypes: ["violations"], preload: false});
  return violations.filter(({impact}) => ["serious", "critical"].includes(impact))
    .flatMap(({id, nodes}) => nodes.map(({target, failureSummary}) => `${id} at ${target}: ${failureSummary}`));
}"""


@pytest.fixture(scope="module")
def server(agent_model, new_home):
    with Server("--model", agent_model, home=new_home()) as running:
        yield running


@pytest.fixture
def app(context, server):
    [axe] = npm.read_pins(ROOT / "tests/support/packages.toml")
    app = App(context, server.url)
    app.page.evaluate(npm.fetch(axe, ignore)["axe.js"].read_text(encoding="utf-8"))
    return app


def states(app):
    """Brings the page into each state, and names it."""
    page = app.page

    def press(name):
        page.get_by_role("button", name=name).first.click()

    expect(app.load_button).to_be_visible()
    yield "first visit"

    app.load().replace_files({"colour.txt": "green\n", "items.txt": "item\n" * 3})
    app.say("Which colour, and how many?", max_tokens=200)
    page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
    yield "a chat with thoughts and tool calls"

    app.new_chat()
    expect(draw(page, SAMPLE).locator(".katex")).to_have_count(4)
    page.evaluate("navigator.serviceWorker.dispatchEvent(new MessageEvent('message', {data: {app: 'newer'}}))")
    expect(page.get_by_role("button", name="Update")).to_be_visible()
    yield "Markdown and the offer of an update"

    page.locator("#drawn").evaluate("drawn => drawn.remove()")
    press("Settings")
    press("Add an MCP server")
    yield "settings"
    press("Storage")
    expect(page.get_by_role("button", name="Delete: Chats")).to_be_visible()
    yield "storage"
    press("Diagnostics")
    expect(page.get_by_text("GPU adapter")).to_be_visible()
    yield "diagnostics"

    press("Close")
    press("Files")
    yield "the workspace"
    press("colour.txt")
    expect(page.get_by_label("Contents")).to_have_value("green\n")
    yield "a file"

    press("Close")
    page.set_viewport_size(PHONE)
    page.locator("#open-files").dispatch_event("click")
    press("Show chats")
    yield "the chats on a phone"
    press("Export all")
    yield "a menu"


def test_no_state_has_a_serious_finding_in_light_on_a_desktop_or_in_dark_on_a_phone(app):
    findings = []
    for state in states(app):
        size = app.page.viewport_size
        for scheme, viewport in (("dark", PHONE), ("light", size)):
            app.page.set_viewport_size(viewport)
            app.page.emulate_media(color_scheme=scheme)
            findings += [f"{state}, {scheme}: {finding}" for finding in app.page.evaluate(FINDINGS)]
    assert not findings, "\n".join(findings)

    app.page.evaluate("document.querySelector('nav').append(document.createElement('button'))")
    assert any("button-name" in finding for finding in app.page.evaluate(FINDINGS)), "axe sees nothing"
