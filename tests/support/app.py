"""The page, as a test uses it."""

from playwright.sync_api import expect

from tabmind_bench.driver import Driver

expect.set_options(timeout=60_000)

# Storing the app for offline use takes seconds, so it waits until a test asks for it.
HOLD_SERVICE_WORKER = """if (window === top && navigator.serviceWorker && !navigator.serviceWorker.controller) {
  const workers = navigator.serviceWorker, register = workers.register.bind(workers);
  const {promise, resolve} = Promise.withResolvers();
  globalThis.releaseServiceWorker = resolve;
  workers.register = (...values) => promise.then(() => register(...values));
}"""


class App(Driver):
    def __init__(self, context, url):
        page, self.errors = context.new_page(), []
        page.on("pageerror", lambda error: self.errors.append(error))
        page.add_init_script(HOLD_SERVICE_WORKER)
        super().__init__(page, url)
        page.set_default_timeout(60_000)

    def in_worker(self, script):
        return (self.page.workers[0] if self.page.workers else self.page.wait_for_event("worker")).evaluate(script)

    def choose(self, model=None):
        super().choose(model)
        return self

    def load(self, model=None, backend="WebGPU · q4f16"):
        assert self.start_model(model) == self.text("backend") == backend, self.text("remark")
        return self

    def send(self, text, **sampling):
        self.change_settings(sampling={"temperature": 0, "max_tokens": 8} | sampling)
        self.submit(text)

    def reply(self):
        """The last message of the finished run, as it was stored."""
        self.ending()
        assert self.text("problem") == ""
        expect(self.articles.last).to_have_attribute("aria-busy", "false")
        return self.stored()[-1]

    def say(self, text, **sampling):
        self.send(text, **sampling)
        return self.reply()

    def upload(self, files):
        if self.page.locator("#files").is_hidden():
            self.page.get_by_role("button", name="Files").click()
        with self.page.expect_file_chooser() as chooser:
            self.page.get_by_role("button", name="Upload").click()
        chooser.value.set_files([{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()])
        expect(self.page.locator("#upload-input")).to_have_value("")

    def download(self, button):
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=button, exact=True).click()
        return download.value.path()

    def wait_until_offline_ready(self):
        self.page.evaluate("globalThis.releaseServiceWorker?.()")
        self.page.wait_for_function("() => navigator.serviceWorker.controller", polling=100)
