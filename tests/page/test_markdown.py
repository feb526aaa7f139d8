import random

import pytest
from playwright.sync_api import expect

from support.app import App
from support.markdown import SAMPLE, draw, loaded_fonts, prepare

SENTENCE = "Some words with **strong text**, `a b c` and $x_1 + y$ in them. "
LONG_BLOCKS = {
    "paragraphs": lambda n: f"{SENTENCE}\n\n" * n,
    "paragraph": lambda n: SENTENCE * n,
    "lines": lambda n: f"{SENTENCE}\n" * n,
    "chinese": lambda n: "这是一个没有空格的很长的段落😀。" * 4 * n,
    "one word": lambda n: "a😀" * 20 * n,
    "code": lambda n: "```python\n" + "".join(f"total = add(total, {i})  # - a *remark*\n\n" for i in range(n)),
    "code on one line": lambda n: "```json\n" + '{"name": "*value*", "numbers": [1, 2, 3]},' * n,
    "list": lambda n: f"1. {SENTENCE}\n" * n,
    "nested list": lambda n: "3. Top\n" + f"   - {SENTENCE}\n" * n + "4. Next",
    "code in a list": lambda n: "- Top\n\n  ```js\n" + "  call(1, 'two', [3]); // * and some more of it\n" * n,
    "quote": lambda n: f"> {SENTENCE}\n>\n" * n,
    "table": lambda n: "| A | B |\n|--|--:|\n" + "".join(f"| row {i} of many | **{i}** and more |\n" for i in range(n)),
}
# What a reader sees, whatever the pieces: each run of text with the tags around it, and the numbers of list items.
SEEN = """element => {
  const runs = [], walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) {
    const {data, parentElement: parent} = walker.currentNode;
    if (!data.trim() || parent.closest(".code-caption, .continued thead")) continue;
    const item = parent.closest("ol > li"), list = item?.parentElement;
    const marks = ["pre", "code", "strong", "em", ".math", "td", "th", "h1", "blockquote", "li", "li li"];
    const number = item ? list.start + [...list.children].indexOf(item) : "";
    const kind = marks.filter(mark => parent.closest(mark)) + number;
    if (runs.at(-1)?.[0] != kind) runs.push([kind, ""]);
    runs.at(-1)[1] += data.replace(/\\s/g, "");
  }
  return runs;
}"""
WATCH_POLICY = (
    "window.refused = []; addEventListener('securitypolicyviolation', e => refused.push(e.violatedDirective))"
)


@pytest.fixture(scope="module")
def open_page(browser, server):
    """Pages with no Python, which drawing doesn't need."""
    with browser.new_context(service_workers="block", permissions=["clipboard-read", "clipboard-write"]) as context:
        context.route("**/worker.js", lambda route: route.fulfill(body="", content_type="text/javascript"))
        context.add_init_script(WATCH_POLICY)
        yield lambda: prepare(App(context, server.url).page)


@pytest.fixture(scope="module")
def page(open_page):
    page = open_page()
    drawn = draw(page, SAMPLE)
    expect(drawn.locator(".katex")).to_have_count(4)
    expect(drawn.locator(".hljs-keyword").first).to_have_text("def")
    return page


def streamed_and_whole(page, text, step):
    return page.evaluate(
        f"""([text, step]) => {{
          const view = newView(), seen = {SEEN};
          for (let end = 0; end < text.length + step; end += step) view.grow(text.slice(0, end));
          const streamed = seen(view.element);
          view.finish(text);
          return [streamed, seen(view.element)];
        }}""",
        [text, step],
    )


def test_maths_code_and_tables_are_drawn_with_no_breach_of_the_policy(page):
    drawn = draw(page, SAMPLE)
    expect(drawn.locator(".katex")).to_have_count(4)
    expect(drawn.get_by_role("cell", name="$10")).to_have_css("text-align", "right")
    assert "KaTeX_Math" in loaded_fonts(page)
    assert page.evaluate("refused") == []
    assert "unsafe-inline" not in page.get_attribute("meta[http-equiv]", "content")


@pytest.mark.parametrize(
    ("text", "formulas"),
    [
        (r"$a_1$, $$b*c*d$$, \(e\) and \[f=1\]", ["a_1", "b*c*d", "e", "f=1"]),
        ("So:\n$$\na\n- b\n=\nc\n$$\nand\n\\[\n+ d \\\\[2pt] e\n\\]", ["a\n- b\n=\nc", "+ d \\\\[2pt] e"]),
        (r"the $n$th of $2x$, $z^*$, $ y = 1 $ and 当$k$时", ["n", "2x", "z^*", "y = 1", "k"]),
        ("From $5 to $10, or $5-$10, $5/$6, US$3 and 4$ or 7 $ and $ 8", []),
        ("It costs $5, so $x$ is **$5** or **$6**", ["x"]),
        (r"$HOME/$USER, $a/$b, `$c$`, \$d\$ and \[1\]", []),
        ("```\n$$\na\n$$\n```", []),
    ],
)
def test_formulas_are_told_from_prices(page, text, formulas):
    drawn = draw(page, text)
    expect(drawn.locator("[data-tex]")).to_have_count(0)
    assert [source.strip() for source in drawn.locator("annotation").all_text_contents()] == formulas


def test_a_broken_formula_shows_its_source(page):
    formula = draw(page, r"$\frac{1}{$").locator(".math[title*=ParseError]")
    expect(formula).to_have_text(r"\frac{1}{")


def test_a_reply_can_run_nothing_and_fetch_nothing(page):
    drawn = draw(
        page,
        r"""<script>alert(1)</script> <img src=x onerror=alert(1)> [a](javascript:alert(1)) [b](data:image/png;x)
![c"><img src=x>](https://example.com/"onclick=x) [d](/models.json)
$\href{javascript:x}{e} \includegraphics{https://example.com/i} \htmlStyle{color:red}{f}$ $\def\a{\a\a}\a$

```"><img/src=x>
</code><img src=x>
```
```html
<img src=x>
```""",
    )
    expect(drawn.locator(".hljs-name")).to_have_text("img")
    assert drawn.locator("script, img, [onclick], [onerror]").count() == 0
    assert drawn.locator("[href]").evaluate_all("all => all.map(a => a.host)") == ["example.com"]
    assert page.evaluate("refused") == []


def test_each_block_takes_its_own_direction_and_code_stays_left_to_right(page):
    drawn = draw(page, "`x` שלום\n\nHello\n\n- مرحبا\n\n  ```\n  # שלום\n  ```")
    directions = drawn.locator(":scope > div > *, pre").evaluate_all(
        "all => all.map(e => getComputedStyle(e).direction)"
    )
    assert directions == ["rtl", "ltr", "rtl", "ltr"]


def test_copy_takes_all_of_a_growing_block_and_no_other(page):
    code = "".join(f"line({number}, '<&>')\n" for number in range(200))
    grow = (
        "text => { const view = newView(); for (let n = 0; n < text.length + 50; n += 50) view.grow(text.slice(0, n)) }"
    )
    page.evaluate(grow, f"```js\n{code}```\n\n```\nother\n")
    page.bring_to_front()
    page.get_by_role("button", name="Copy code").first.click()
    expect(page.get_by_text("Copied")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == code.rstrip()


def test_libraries_load_and_work_only_for_what_is_near_the_screen(open_page):
    page = open_page()
    drawn = draw(page, ("Plain.\n\n" * 200).join(["", "$x$\n\n", "$y$\n\n", ""]))
    page.wait_for_timeout(300)
    assert not page.evaluate("performance.getEntriesByType('resource').some(({name}) => /katex|highlight/.test(name))")
    drawn.locator(".math").first.scroll_into_view_if_needed()
    expect(drawn.locator("annotation")).to_have_text(["x"])
    page.close()


@pytest.mark.parametrize("shape", LONG_BLOCKS)
def test_a_long_block_reads_the_same_while_it_grows(page, shape):
    streamed, whole = streamed_and_whole(page, LONG_BLOCKS[shape](130), 97)
    assert streamed == whole


@pytest.mark.parametrize("shape", LONG_BLOCKS)
def test_only_the_end_of_a_long_block_is_drawn_again(page, shape):
    redrawn = page.evaluate(
        """text => {
          const view = newView(), watcher = new MutationObserver(() => {});
          for (let end = 0; end < text.length; end += 500) view.grow(text.slice(0, end));
          view.grow(text);
          watcher.observe(view.element, {childList: true, subtree: true});
          view.grow(text + "x");
          const sections = watcher.takeRecords().filter(({target}) => target.parentNode == view.element);
          return sections.flatMap(record => [...record.addedNodes]).map(node => node.textContent).join("");
        }""",
        LONG_BLOCKS[shape](300),
    )
    assert 0 < len(redrawn) < 4000


def test_random_blocks_read_the_same_while_they_grow(page):
    chance = random.Random(0)
    for _ in range(10):
        blocks = [LONG_BLOCKS[shape](chance.randrange(1, 25)) for shape in chance.choices(list(LONG_BLOCKS), k=3)]
        closers = ["\n  ```" if "  ```" in block else "\n```" if "```" in block else "" for block in blocks]
        text = "".join(f"{block}{closer}\n\n# Next\n" for block, closer in zip(blocks, closers, strict=True))
        streamed, whole = streamed_and_whole(page, text, chance.randrange(20, 90))
        assert streamed == whole, text


def test_a_finished_reply_can_grow_again(page):
    again = "() => { const view = newView(); view.finish('One'); view.grow('One two'); return view.element.innerText }"
    assert page.evaluate(again) == "One two"


@pytest.mark.parametrize("mark", ["$a ", "\\(a", "\\[a\n", "$$\n", "$ ", "[", "> ", "- "])
def test_unclosed_marks_do_not_hold_up_the_page(page, mark):
    timed = "text => { const start = Date.now(); newView().finish(text); return Date.now() - start }"
    assert page.evaluate(timed, mark * 20_000) < 5000
