import json
import re
from io import StringIO

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rich.console import Console

from tabmind_server.chat.inert import for_pipe
from tabmind_server.chat.markdown import MarkdownStream, Part

STYLES = re.compile(r"\x1b\[[\d;]*m")
LONG = {
    "code": "```python\n" + "".join(f"    w{n} = [*a, *b]  # c\n\n" for n in range(60)) + "```\nAfter.",
    "list": "".join(f"- w{n} **bold**\n  - inner\n" for n in range(40)),
    "verse": "".join(f"w{n} rhymes\n" for n in range(60)),
    "blocks": "".join(f"## w{n}\n\nSome *text*.\n\n> quoted\n\n1. one\n2. two\n\n```\ncode\n```\n\n" for n in range(9)),
}
CUT_ANYHOW = {
    "line": "".join(f"w{n} " for n in range(3000)),
    "code line": "```json\n" + "".join(f'"w{n}", ' for n in range(3000)),
    "table": "| a | b |\n| - | - |\n" + "".join(f"| w{n} | x |\n" for n in range(100)),
    "code in a list": "1. Do:\n   ```sh\n" + "".join(f"   echo *w{n}*\n" for n in range(100)) + "   ```\n2. Done",
    "blank": "w1" + "\n" * 5000 + "w2",
}


def drawn(parts):
    console = Console(file=StringIO(), force_terminal=True, color_system="standard", width=60)
    for part in parts:
        console.print(part)
    return [line.rstrip() for line in STYLES.sub("", console.file.getvalue()).split("\n")]


def streamed(text, step=7):
    stream = MarkdownStream()
    return [part for at in range(0, len(text), step) for part in stream.feed(text[at : at + step])] + [stream.open]


@pytest.mark.parametrize("text", LONG.values(), ids=LONG)
def test_streamed_markdown_looks_as_it_does_whole(text):
    assert len(streamed(text)) > 3
    assert drawn(streamed(text)) == drawn([Part(text)])


@pytest.mark.parametrize("text", CUT_ANYHOW.values(), ids=CUT_ANYHOW)
def test_an_endless_block_is_drawn_in_bounded_parts_with_nothing_lost(text):
    parts = streamed(text)
    assert all(len(part.source) < 2100 and part.source.count("\n") < 20 for part in parts)
    words = r"\*?w\d+\*?"
    assert re.findall(words, " ".join(drawn(parts))) == re.findall(words, text)


def test_what_looks_like_html_or_markup_is_shown():
    text = "<div>\nList<int> [red]x[/red] :smile:\n\n[1]: note"
    assert drawn(streamed(text)) == [*text.split("\n"), ""]


PIECES = [
    "\x1b[2J",
    "\x1b]52;c;eA==\x07",
    "\x9b1m",
    "\r",
    "\b",
    "&#27;",
    "&#13;",
    "<http://a/%1B%5B2J%C2%9B>",
    "\n",
    "\n\n",
]
PIECES += [
    "[a](http://b/\x1b)",
    "![a](b)",
    "```",
    "```\x1b\n",
    "- ",
    "1. ",
    "> ",
    "|a|\n|-|\n",
    "*",
    "#",
    " ",
    "    ",
    "漢",
]


@settings(max_examples=60)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_model_text_sends_no_control_character_to_the_terminal(text):
    assert not re.search("[\x00-\x1f\x7f-\x9f]", "".join(drawn(streamed(text))))


@given(st.text(st.sampled_from('\x1b\x9b\x9d\\"\0\ta🙂')))
def test_json_in_a_pipe_keeps_its_meaning_without_escape_sequences(text):
    written = for_pipe(json.dumps(text, ensure_ascii=False))
    assert json.loads(written) == text and not re.search("[\x1b\x80-\x9f]", written)
