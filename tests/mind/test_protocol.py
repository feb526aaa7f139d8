"""Replies to thinking, text and calls."""

import json
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mind.scripted import SHARED, tool
from mind.test_streams import CUTS, pieces
from tabmind.events import TextDelta, ToolCallStart
from tabmind.messages import ToolCall
from tabmind.protocol import parse_reply
from tabmind.protocol.dialects import dialect_of, load_dialect
from tabmind.protocol.reply import ReplyParser

DIALECTS = ["minicpm5", "hermes"]
TOOLS = [
    tool(
        "f",
        s={"type": "string"},
        n={"type": "integer", "maximum": 9},
        b={"type": "boolean"},
        a={"type": "array"},
        maybe={"anyOf": [{"type": "string"}, {"type": "null"}]},
        odd={"type": "number", "multipleOf": 2},
    )
]
FRAGMENTS = ["]]>", "]]", "<![CDATA[", "</param>", "</function>", '<param name="s">', "</tool_call>", "<", "&amp;"]
FRAGMENTS += ["\n", " ", '"', "\\", "1", "é🌍", "</think>", "```"]
AWKWARD = st.lists(st.sampled_from(FRAGMENTS)).map("".join)


def written(dialect, **arguments):
    return load_dialect(dialect).write(ToolCall("", "f", arguments), str)


def parsed(chunks, dialect, in_thought=False):
    message = parse_reply(chunks, dialect=dialect, tools=TOOLS, in_thought=in_thought)
    calls = [json.loads(call["function"]["arguments"]) for call in message["tool_calls"]]
    return message["reasoning_content"], message["content"], calls


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("s", "  two\n lines\n", "  two\n lines\n"),
        ("s", "a < b && c &amp; d", "a < b && c &amp; d"),
        ("s", "<![CDATA[ <b>x[y[0]]>1</param> ]]>", " <b>x[y[0]]>1</param> "),
        ("s", "\n<![CDATA[x]]>\n", "x"),
        ("s", "<object><param></param></object></function>", "<object><param></param></object></function>"),
        ("s", "12", "12"),
        ("s", "", ""),
        ("n", " 12\n", 12),
        ("n", "twelve", "twelve"),
        ("b", "True", True),
        ("a", "['x', None]", ["x", None]),
        ("a", '<![CDATA[["<"]]]>', ["<"]),
        ("maybe", "null", None),
        ("maybe", "<![CDATA[null]]>", "null"),
        ("maybe", "7", "7"),
        ("odd", "1.5", 1.5),
        ("odd", "NaN", "NaN"),
        pytest.param("a", "[" * 300 + "]" * 300, "[" * 300 + "]" * 300, id="deep"),
        ("unlisted", "7", "7"),
    ],
)
def test_an_xml_value_is_typed_by_its_schema(name, value, expected):
    reply = f'<function name="f">\n  <param name="{name}">{value}</param>\n</function>'
    assert json.dumps(parsed(reply, "minicpm5")) == json.dumps(("", "", [{name: expected}]))


@pytest.mark.parametrize("dialect", DIALECTS)
@given(AWKWARD, CUTS)
def test_any_text_survives_being_written_and_read(dialect, value, cuts):
    arguments = {"s": value, "a": [value], "b": False}
    assert parsed(pieces(written(dialect, **arguments), cuts), dialect) == ("", "", [arguments])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_thought_text_and_several_calls(dialect):
    one, two = written(dialect, n=1), written(dialect)
    reply = f"Not {one}\n</think>\n\nFirst.\n{one}\n{two}\nDone, so far as a < b.{one}\n"
    assert parsed(reply, dialect, True) == (f"Not {one}", "First.\nDone, so far as a < b.", [{"n": 1}, {}, {"n": 1}])


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    "mention",
    [
        "```xml\nCALL\n```",
        "~~~~\n~~~\nCALL\n~~~~",
        "Write ``LINE`` for it.",
        "The <tool_call> and <function> tags end in </tool_call> and </function>.",
        '<function name="f"> opens one.',
        '<tool_call>{"name": "f", "arguments": {"n": NaN}}</tool_call>',
        "<tool_call>{not JSON}</tool_call>",
        "```x``` and a stray ` too",
    ],
)
def test_a_mention_is_text_and_hides_no_later_call(dialect, mention):
    call = written(dialect, n=1)
    mention = mention.replace("CALL", call).replace("LINE", call.replace("\n", ""))
    assert parsed([mention], dialect) == ("", mention, [])
    assert parsed(f"{mention}\n{call}", dialect) == ("", mention, [{"n": 1}])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_reply_that_ends_inside_a_call_has_no_call_and_shows_no_tag(dialect):
    call = written(dialect, s="a\nb")
    for length in range(2, len(call)):
        assert parsed([f"Well.\n{call}\n", call[:length]], dialect) == ("", "Well.", [])


@pytest.mark.parametrize("dialect", DIALECTS)
def test_text_and_the_tools_name_stream_early(dialect):
    parser = ReplyParser(dialect, TOOLS)
    assert parser.feed("a < b") == [TextDelta("a < b")]
    assert parser.feed("\n" + written(dialect, s="VALUE").partition("VALUE")[0]) == [ToolCallStart("f")]


@pytest.mark.parametrize("dialect", DIALECTS)
@given(st.data(), st.booleans(), CUTS)
def test_the_result_is_the_same_however_the_stream_is_cut(dialect, data, in_thought, cuts):
    call = written(dialect, s="x")
    parts = [*FRAGMENTS, "<think>", "`", call, call, call[:12], call[:25], call[25:]]
    reply = "".join(data.draw(st.lists(st.sampled_from(parts))))
    whole = parse_reply([reply], dialect, TOOLS, in_thought)
    assert parse_reply(pieces(reply, cuts), dialect, TOOLS, in_thought) == whole
    assert parse_reply(reply, dialect, TOOLS, in_thought) == whole


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("unit", ["\n", "`", "<function <tool_call>", "]]></function>"])
def test_time_is_linear(dialect, unit):
    def seconds(length):
        run = unit * (length // len(unit))
        started = time.process_time()
        assert parsed(f"{run}\n{written(dialect, s=run)}", dialect)[2] == ([] if unit == "`" else [{"s": run}])
        return time.process_time() - started

    assert seconds(24_000) < 24 * seconds(3000)


@pytest.mark.skipif(not SHARED.exists(), reason="the models' templates are not part of the project")
def test_the_template_names_the_dialect():
    found = {path.parent.name: dialect_of(path.read_text(encoding="utf-8")) for path in SHARED.glob("*/*.jinja")}
    assert found == {"minicpm5-1b": "minicpm5", "minicpm5-2b": "minicpm5", "qwen3": "hermes", "smollm3": "hermes"}
    assert dialect_of("{{ messages }}") is None
