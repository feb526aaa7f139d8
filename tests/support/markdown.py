"""Draws Markdown in the real page, as a reply would be."""

_OPEN = """async () => {
  const {MarkdownView} = await import(new URL("markdown.js", document.querySelector("script[type=module]").src));
  window.newView = () => {
    document.querySelector("#drawn")?.remove();
    const element = Object.assign(document.createElement("div"), {id: "drawn"});
    document.querySelector("#transcript").before(element);
    return new MarkdownView(element);
  };
}"""

SAMPLE = r"""## Roots

The roots of $ax^2+bx+c$ are, for **any** \(a \ne 0\) and [these](https://example.com/) values:

$$
x = \frac{-b \pm \sqrt{b^2-4ac}}{2a} \quad \vec v \pmb{w} \left|\begin{matrix}1\\2\\3\\4\end{matrix}\right|
$$

```python
def roots(a: float, b=1) -> list:  # both of them
    return [print("a line that is long enough to make the block scroll on a phone"), None]
```

| Item | Price | Note |
|:--|--:|:-:|
| Tea | $5 | `hot`<br>or cold |
| Cake | $10 | $\pi$ |

> 1. One
>    - nested

שלום עולם, זהו `code` בתוך משפט!
"""


def prepare(page):
    """Gives the page `newView()`, whose element takes the place of the last."""
    page.evaluate(_OPEN)
    return page


def draw(page, text):
    prepare(page).evaluate("text => { const view = newView(); view.finish(text); view.element.scrollIntoView() }", text)
    return page.locator("#drawn")


def loaded_fonts(page):
    return page.evaluate(
        "async () => [...await document.fonts.ready].filter(font => font.status == 'loaded').map(font => font.family)"
    )
