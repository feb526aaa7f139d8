"""The JavaScript library, from a page that is not the app."""

import re

import pytest
from playwright.sync_api import expect

from support.reference import greedy_reply
from support.servers import ROOT

EXAMPLES = re.findall(r"```js\n(.*?)```", (ROOT / "docs/javascript.md").read_text(encoding="utf-8"), re.DOTALL)
QUESTION = "Name three rivers."
ASKED = {"messages": [{"role": "user", "content": QUESTION}], "temperature": 0, "max_tokens": 8}
LOAD = """async () => {
  globalThis.steps = [];
  globalThis.tabmind = await import("/tabmind.js");
  globalThis.client = await tabmind.load({onProgress: ({step}) => steps.push(step)});
  globalThis.create = client.chat.completions.create;
}"""


@pytest.fixture(scope="module")
def page(browser, server):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{server.url}example.html")
        page.evaluate(LOAD)
        yield page


def test_calls_at_once_take_turns_and_give_the_native_answer_whole_and_streamed(page, tiny):
    whole, chunks = page.evaluate(
        "body => Promise.all([create(body), create({...body, stream: true}).then(Array.fromAsync.bind(Array))])", ASKED
    )
    tokens, expected = greedy_reply(tiny, QUESTION, 8)
    assert (whole["usage"]["prompt_tokens"], whole["choices"][0]["message"]["content"]) == (tokens, expected)
    assert "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks) == expected
    assert "Downloading" in page.evaluate("steps")


@pytest.mark.parametrize("way", ["stopping.abort()", "break"])
def test_an_abort_or_a_break_stops_the_model_and_the_next_call_is_right(page, tiny, way):
    name, after = page.evaluate(
        """async body => {
          const stopping = new AbortController();
          let name = null;
          try {
            for await (const _ of await create({...body, max_tokens: 4000, stream: true}, stopping)) WAY;
          } catch (error) { name = error.name }
          return [name, await create(body, {signal: AbortSignal.timeout(20000)})];
        }""".replace("WAY", way),
        ASKED,
    )
    assert name == (None if way == "break" else "AbortError")
    assert after["choices"][0]["message"]["content"] == greedy_reply(tiny, QUESTION, 8)[1]


def test_a_refusal_names_its_field(page):
    refusal = page.evaluate("body => create(body).catch(({status, param}) => [status, param])", ASKED | {"top_p": 7})
    assert refusal == [400, "top_p"]
    assert "Its models are: tiny" in page.evaluate("tabmind.load({model: 'other'}).catch(error => error.message)")


def test_the_manuals_examples_run(page):
    for example in EXAMPLES:
        before = page.inner_text("body")
        source = example.replace('"/tabmind.js"', f'"{page.url.replace("example.html", "tabmind.js")}"')
        page.evaluate("async source => { await import(`data:text/javascript,${encodeURIComponent(source)}`) }", source)
        assert page.inner_text("body") != before
    assert page.evaluate("document.documentElement.style.colorScheme") in {"light", "dark"}


def test_the_example_page_streams_and_stops(page):
    page.get_by_role("button", name="Ask").click()
    expect(page.locator("output")).not_to_be_empty(timeout=60_000)
    page.get_by_role("button", name="Stop").click()
    expect(page.locator("p[role=status]")).to_have_text("Stopped.")
