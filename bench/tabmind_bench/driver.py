"""Drives Tabmind's real page."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from playwright.sync_api import BrowserContext, Error, Page, sync_playwright

from tabmind.errors import TabmindError
from tabmind_bench.browser import find_browser, launch_options
from tabmind_bench.hosting import PAGES, hosted
from tabmind_export.progress import Report
from tabmind_server.http.app import create_app
from tabmind_server.models.store import StoredModel
from tabmind_server.site.assets import build_assets

# Playwright's own waiting polls at each frame, which would take time from what is measured.
_POLL_MS = 250
PATIENCE_MS = 3_600_000


class Driver:
    def __init__(self, page: Page, url: str) -> None:
        self.page = page
        page.set_default_timeout(PATIENCE_MS)
        page.add_init_script(path=PAGES / "tap.js")
        page.goto(url)
        self.box = page.get_by_role("textbox", name="Message")
        self.load_button = page.get_by_role("button", name=re.compile("^Load "))
        self.articles = page.get_by_role("article")

    def text(self, element: str) -> str:
        return self.page.text_content(f"#{element}") or ""

    def choose(self, model: str | None = None) -> None:
        self.page.locator("#picker:visible, #backend:visible").first.wait_for()
        if self.page.locator("#picker").is_hidden():
            self.page.click("#current-model")
        if model:
            self.page.get_by_role("radio", name=re.compile(f"^{re.escape(model)} ")).check()

    def start_model(self, model: str | None = None) -> str:
        """Returns the backend's label."""
        self.choose(model)
        self.page.evaluate("tap.load = null")
        self.load_button.click()
        notice = self.page.wait_for_function("() => tap.load", polling=_POLL_MS).json_value()
        if "label" not in notice:
            raise TabmindError(notice["error"])
        return str(notice["label"])

    def new_chat(self) -> None:
        """A reply would go on behind it, so that is stopped first."""
        if self.page.locator("#stop").is_visible():
            self.page.dispatch_event("#stop", "click")
            self.page.locator("#stop").wait_for(state="hidden")
        self.page.get_by_role("button", name="New chat").click()
        self.articles.first.wait_for(state="detached")

    def change_settings(self, **changes: object) -> None:
        self._in_module("storage/settings.js", "module.changeSettings(value)", changes)

    def submit(self, text: str) -> None:
        self.page.evaluate("tap.end = null")
        self.box.fill(text)
        self.page.get_by_role("button", name="Send").click()

    def ending(self) -> Any:
        """What tap.js saw of the run, once it is over."""
        tap = self.page.wait_for_function("() => tap.end && tap", polling=_POLL_MS).json_value()
        if "error" in tap["end"]:
            raise TabmindError(tap["end"]["error"])
        return tap

    def stored(self) -> Any:
        """The branch that this tab is on."""
        self._in_module("ui/conversation.js", "module.shown.thread.saved")
        place = "sessionStorage['tabmind-open'], sessionStorage['tabmind-leaf'] || undefined"
        return self._in_module("storage/conversations.js", f"module.readMessages({place})")

    def add_chats(self, trees: Sequence[Mapping[str, Any]]) -> None:
        self._in_module("storage/conversations.js", "module.addAll(JSON.parse(value))", json.dumps(trees))

    def files(self) -> dict[str, str]:
        read = "Promise.all([...await module.entries('files')].map(async ([path, blob]) => [path, await blob.text()]))"
        return dict(self._in_module("storage/workspace.js", read))

    def replace_files(self, files: Mapping[str, str]) -> None:
        entries = list((dict.fromkeys(self.files()) | dict(files)).items())
        change = "module.changeFiles(value.map(([path, text]) => [path, text === null ? undefined : new Blob([text])]))"
        self._in_module("ui/file-changes.js", change, entries)

    def _in_module(self, path: str, expression: str, value: object = None) -> Any:
        url = f"new URL('../{path}', document.querySelector('script[type=module]').src)"
        return self.page.evaluate(
            f"async value => {{ const module = await import({url}); return {expression} }}", value
        )


@contextmanager
def open_app(models: Sequence[StoredModel], report: Report) -> Iterator[tuple[Driver, BrowserContext]]:
    executable = find_browser()
    with hosted(create_app(build_assets(report), models)) as url, sync_playwright() as playwright:
        try:
            # A profile on disk, as a private window keeps its files in memory and has room for few.
            context = playwright.chromium.launch_persistent_context("", **launch_options(executable))
            yield Driver(context.pages[0], url), context
        except Error as error:
            raise TabmindError(f"The browser failed: {error.message}") from error
