"""The page, as a test uses it."""

import re

from playwright.sync_api import expect

from tabmind_bench.contenders import TAP

expect.set_options(timeout=60_000)

_LAST_STORED_REPLY = """async () => {
  const app = document.querySelector("script[type=module]").src;
  const {readMessages} = await import(new URL("../storage/conversations.js", app));
  return (await readMessages(sessionStorage["tabmind-open"])).at(-1);
}"""


class App:
    def __init__(self, context, url):
        self.page = page = context.new_page()
        self.errors = []
        page.set_default_timeout(60_000)
        page.on("pageerror", self.errors.append)
        page.add_init_script(TAP)
        page.goto(url)
        self.box = page.get_by_role("textbox", name="Message")
        self.load_button = page.get_by_role("button", name=re.compile("^Load "))
        self.articles = page.get_by_role("article")

    def text(self, element):
        return self.page.text_content(f"#{element}")

    def in_worker(self, script):
        return self.page.workers[0].evaluate(script)

    def choose(self, model=None):
        self.page.locator("#picker:visible, #backend:visible").first.wait_for()
        if self.page.locator("#picker").is_hidden():
            self.page.click("#current-model")
        if model:
            self.page.get_by_role("radio", name=re.compile(f"^{re.escape(model)} ")).check()
        return self

    def load(self, model=None, backend="WebGPU · q4f16", timeout=120_000):
        self.choose(model).load_button.click()
        self.page.locator("#loading").wait_for()
        self.page.locator("#loading").wait_for(state="hidden", timeout=timeout)
        assert self.text("backend") == backend, self.text("remark") + self.text("load-problem")
        return self

    def new_chat(self):
        self.page.get_by_role("button", name="New chat").click()
        expect(self.articles).to_have_count(0)

    def send(self, text, **sampling):
        store = """sampling => {
          tap.end = null;
          const settings = JSON.parse(localStorage["tabmind-settings"] ?? "{}");
          localStorage["tabmind-settings"] = JSON.stringify({...settings, sampling});
        }"""
        self.page.evaluate(store, {"temperature": 0, "max_tokens": 8} | sampling)
        self.box.fill(text)
        self.page.get_by_role("button", name="Send").click()

    def reply(self):
        """The finished reply, as it was stored."""
        self.page.wait_for_function("() => tap.end", polling=100)
        assert self.text("problem") == ""
        expect(self.articles.last).to_have_attribute("aria-busy", "false")
        return self.page.evaluate(_LAST_STORED_REPLY)

    def say(self, text, **sampling):
        self.send(text, **sampling)
        return self.reply()

    def wait_until_offline_ready(self):
        self.page.wait_for_function("() => navigator.serviceWorker.controller", polling=100)
