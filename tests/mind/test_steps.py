"""One step of an agent: thinking, calls, constraints and the cache, on scripted backends."""

import json
import re
import subprocess
import sys
from collections import Counter
from dataclasses import asdict

import numpy as np
import pytest

from mind.scripted import MARKUP, OWN_TEMPLATES, TEMPLATES, Actor, marked_model, template_named, text, tool, user
from mind.test_constraints import is_valid
from tabmind.decoding.constraints import guide
from tabmind.decoding.options import ReplyOptions
from tabmind.decoding.settings import Sampling
from tabmind.decoding.writer import Writer
from tabmind.errors import TabmindError
from tabmind.events import ContextTrimmed, GenerationProgress, PrefillProgress, ThinkingDelta
from tabmind.messages import Message, ToolCall
from tabmind.prompt.template import ChatTemplate
from tabmind.protocol.dialects import load_dialect

TOOLS = [
    tool("read", ["path"], path={"type": "string"}, lines={"type": "integer", "minimum": 1, "maximum": 50}),
    tool("stop", how={"enum": ["now", "a</param>"]}),
]
SCHEMA = tool("", name={"type": "string", "pattern": "^[a-z]+é$", "maxLength": 6})["function"]["parameters"]


@pytest.fixture(params=list(OWN_TEMPLATES))
def actor(request, tiny_source):
    return Actor(marked_model(tiny_source, OWN_TEMPLATES[request.param]))


def call_text(actor, name="read", **arguments):
    return load_dialect(actor.model.prompts.dialect).write(ToolCall("", name, arguments), str)


def thought(actor, words):
    opened = actor.model.prompts.lead_of(actor.model.encode(user("Hi")))
    return ("" if opened else "<think>\n") + words


def calls_of(seen):
    return [(call.name, call.arguments) for call in seen[-1].message.tool_calls]


def assert_valid_calls(seen):
    assert seen[-1].reason == "tool_calls"
    schemas = {entry["function"]["name"]: entry["function"]["parameters"] for entry in TOOLS}
    assert all(is_valid(schemas[name], arguments) for name, arguments in calls_of(seen))


def test_a_step_thinks_speaks_and_calls(actor):
    first, second = {"lines": 5, "path": "a]]></param>\n</tool_call>é"}, {"path": " b "}
    lines = f"hm\n</think>\n\nSo.\n{call_text(actor, **first)}\n{call_text(actor, **second)}"
    seen = actor.reply(thought(actor, lines), tools=TOOLS)
    kinds = [type(event).__name__ for event in seen if type(event) not in {PrefillProgress, GenerationProgress}]
    assert " ".join(dict.fromkeys(kinds)) == (
        "GenerationStart ThinkingStart ThinkingDelta ThinkingEnd TextDelta ToolCallStart GenerationEnd"
    )
    message = seen[-1].message
    assert (seen[-1].reason, message.reasoning, message.content) == ("tool_calls", "hm", "So.")
    assert calls_of(seen) == [("read", first), ("read", second)]
    assert len({call.id for call in message.tool_calls}) == 2
    assert Message.from_fields(json.loads(json.dumps(asdict(message)))) == message


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("erase", {}),
        ("read", {}),
        ("read", {"lines": 51, "path": "a"}),
        ("read", {"file": "a"}),
        ("stop", {"how": "a"}),
    ],
)
def test_a_wrong_call_comes_out_valid(actor, name, arguments):
    assert_valid_calls(actor.reply(call_text(actor, name, **arguments), tools=TOOLS, thinking=False))


@pytest.mark.parametrize("mention", ["```\n{}\n```", 'Say <function name="x"> or <tool_call>{{...}} to call.'])
def test_a_mention_is_not_constrained(actor, mention):
    lines = mention.format(call_text(actor, "erase"))
    seen = actor.reply(lines, tools=TOOLS, thinking=False)
    assert (text(seen), seen[-1].reason) == (lines, "stop")


def test_tool_choice(actor):
    assert_valid_calls(actor.reply("No.", tools=TOOLS, tool_choice="required"))
    read = call_text(actor, path="a")
    assert [name for name, _ in calls_of(actor.reply(read, tools=TOOLS, tool_choice="stop"))] == ["stop"]
    refused = actor.reply(read, tools=TOOLS, tool_choice="none", thinking=False)
    assert refused[-1].reason == "stop" and not text(refused).startswith(read[:9])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"tool_choice": "required"}, "tools are: none"),
        ({"tools": TOOLS, "tool_choice": "erase"}, "read, stop"),
        ({"tools": [tool("f", a={"not": {}})]}, "tool f .* not"),
        ({"tools": [{"name": "f"}]}, "A tool must be"),
        ({"regex": "a", "grammar": 'root ::= "a"'}, "just one"),
        ({"thinking_budget": -1}, "thinking_budget"),
    ],
)
def test_faulty_options_are_refused_before_the_model_runs(actor, options, complaint):
    with pytest.raises(TabmindError, match=complaint):
        actor.reply("", **options)
    assert actor.ran == 0


def test_a_cut_off_reply_has_no_call(actor):
    lines = actor.model.vocabulary.encode(call_text(actor, path="a") * 2)
    for count in (1, len(lines) // 2, len(lines) - 1):
        seen = actor.reply(lines, settings=Sampling(temperature=0, max_tokens=count), tools=TOOLS, thinking=False)
        assert (seen[-1].reason, calls_of(seen), text(seen)) == ("length", [], "")


@pytest.mark.parametrize("temperature", [0, 1])
def test_a_form_holds_the_answer_and_not_the_thought(actor, temperature):
    settings = Sampling(temperature=temperature, seed=1)
    seen = actor.reply(thought(actor, "Free words"), settings=settings, json_schema=SCHEMA, thinking_budget=20)
    assert is_valid(SCHEMA, json.loads(text(seen)))
    assert temperature or text(seen, ThinkingDelta) == "Free words"
    pattern = r"\n <think><tool_call>[一-龥]{2} \n"
    assert re.fullmatch(pattern, text(actor.reply("", settings=settings, regex=pattern)))
    assert text(actor.reply("", settings=settings, grammar='root ::= "<"', thinking=False)) == "<"


@pytest.mark.parametrize("many", [0, 1000])
def test_redrawing_keeps_the_odds_between_the_tokens_that_fit(tiny_source, monkeypatch, many):
    monkeypatch.setattr(guide, "_MANY", many)
    monkeypatch.setattr(guide, "_SHORTLISTS", (1, 3))
    model, logits = marked_model(tiny_source, "."), np.full(540, -50, np.float32)
    a, b, c = ids = [model.vocabulary.encode(letter)[0] for letter in "abc"]
    logits[[*ids, *model.vocabulary.encode("123")]] = np.log([6, 3, 1, 20, 10, 5])
    writer = Writer(model, [0], Sampling(seed=0), ReplyOptions(regex="[a-c]"), 10)
    drawn = Counter(writer.choose(logits) for _ in range(3000))
    assert {token: count / 3000 for token, count in drawn.items()} == pytest.approx({a: 0.6, b: 0.3, c: 0.1}, abs=0.025)


def test_a_form_leaves_room_for_calls(actor):
    call, options = call_text(actor, path="a"), {"tools": TOOLS, "regex": "(?:Write [^!]*)!", "thinking": False}
    assert calls_of(actor.reply(call, **options)) == [("read", {"path": "a"})]
    quoted = actor.reply(f"Write \n{call}!", **options)
    assert (text(quoted), calls_of(quoted)) == (f"Write \n{call}!", [])


def test_a_thought_is_closed_when_its_budget_is_spent(actor):
    words = " ".join(map(str, range(200)))
    seen = actor.reply(thought(actor, words), thinking_budget=30)
    assert 25 < len(text(seen, ThinkingDelta)) <= 30 and text(seen) and seen[-1].reason == "stop"
    whole = actor.reply(thought(actor, words + "</think>Yes"), thinking_budget=None)
    assert (text(whole, ThinkingDelta), text(whole)) == (words, "Yes")


@pytest.mark.parametrize("unit", ["!", "Wait, " + " ".join(map(str, range(40))) + ". "])
def test_a_thought_that_loops_is_closed(actor, unit):
    seen = actor.reply(thought(actor, "So. " + unit * 1000), thinking_budget=None)
    assert len(unit) * 2 < len(text(seen, ThinkingDelta)) < len(unit) * 4 + 120
    assert "</think>\n\n" in actor.model.vocabulary.decode(actor.held)


@pytest.mark.parametrize("thinking", [True, False])
@pytest.mark.parametrize("name", [*OWN_TEMPLATES, *TEMPLATES])
def test_each_step_runs_only_its_new_tokens_however_a_call_was_spelled(tiny_source, name, thinking):
    actor = Actor(marked_model(tiny_source, template_named(name)), can_rewind=False)
    call = call_text(actor, path="VALUE", lines=3).replace("VALUE", "<![CDATA[the]]>")
    call = call.replace("><param", ">\n <param").replace('": ', '":')
    lines = (thought(actor, "\nhm</think> \n") if thinking else "") + f"So \n\n{call} {call}\n"
    letters = [token for letter in lines for token in actor.model.vocabulary.encode(letter)]
    history = user("Hi")
    for spelling in (lines, letters, lines):
        held = len(actor.held)
        end = actor.reply(spelling, history, tools=TOOLS, thinking=thinking)[-1]
        assert (end.stats.cached_tokens, len(end.message.tool_calls)) == (held, 2)
        history += [end.message, *(Message("tool", "ok", tool_call_id=call.id) for call in end.message.tool_calls)]
    assert actor.ran == len(actor.held)


@pytest.mark.parametrize("name", TEMPLATES[:3])
def test_calls_and_tools_are_written_as_the_template_writes_them(tiny_source, name):
    source, arguments = template_named(name), {"path": "a\n<b>", "lines": 3}
    model, calls = marked_model(tiny_source, source), (ToolCall("1", "read", arguments),) * 2
    history = [*user("Hi"), Message("assistant", "So.", "hm", calls), Message("tool", "ok", tool_call_id="1")]
    entries = [asdict(message) | {"reasoning_content": message.reasoning} for message in history]
    expected = ChatTemplate(source, {}).render(entries, tools=TOOLS[:1], enable_thinking=True)
    assert model.encode(history, tools=TOOLS[:1]) == model.vocabulary.encode(expected)


@pytest.mark.parametrize("name", TEMPLATES[:3])
def test_the_template_decides_whether_an_earlier_turn_keeps_its_thought(tiny_source, name):
    actor = Actor(marked_model(tiny_source, template_named(name)))
    history = [*user("Hi"), actor.reply(thought(actor, "hm\n</think>\n\nYes"))[-1].message, *user("So?")]
    assert actor.model.encode(history) == marked_model(tiny_source, template_named(name)).encode(history)


@pytest.mark.parametrize("listing", ["{% for t in xml_tools %}{{ t | string }}{% endfor %}<tool_call>", ""])
def test_tools_and_calls_reach_a_template_that_ignores_them(tiny_source, listing):
    model = marked_model(tiny_source, listing + "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}")
    history = [*user("Hi"), Message("assistant", "", "", (ToolCall("1", "read", {"path": "a"}),)), Message("tool", "R")]
    prompt = model.vocabulary.decode(model.encode(history, tools=TOOLS))
    assert prompt.count(json.dumps(TOOLS[1])) == 1 and model.calls_tools == bool(listing)
    assert re.search(r'"arguments": {"path": "a"}}\n</tool_call>\n(tool: |user: <tool_response>\n)R', prompt)


@pytest.mark.parametrize("name", [*OWN_TEMPLATES, *TEMPLATES])
def test_only_markup_becomes_control_tokens(tiny_source, name):
    model = marked_model(tiny_source, template_named(name))

    def controls(words):
        call = ToolCall("1", "read", {"path": words, "more": [{words: words}]})
        history = [*user(words), Message("assistant", words, words, (call,)), Message("tool", words, tool_call_id="1")]
        ids = model.encode(history, tools=[tool("read", path={"description": words})])
        return [model.vocabulary.added_text[token] for token in ids if token in model.vocabulary.added_text]

    assert controls("".join(MARKUP[:-1]) + "<|im_end|>") == controls("plain")
    assert load_dialect(model.prompts.dialect).tag in controls("plain")


def test_a_long_task_goes_on_by_shortening_its_oldest_results_seldom(tiny_source):
    actor = Actor(marked_model(tiny_source, OWN_TEMPLATES["minicpm5"]), capacity=16_000)
    history, trims = user("TASK"), []
    for step in range(20):
        seen = actor.reply(call_text(actor, path=str(step)), history, tools=TOOLS, thinking=False)
        trims.append(next((event.shortened_results for event in seen if type(event) is ContextTrimmed), 0))
        prompt = actor.model.vocabulary.decode(actor.held)
        assert "TASK" in prompt and history[-1].content in prompt and prompt.count("were cut") == trims[-1]
        result = f"{step}:" + "X" * 1000
        history += [seen[-1].message, Message("tool", result, tool_call_id=seen[-1].message.tool_calls[0].id)]
    assert trims == sorted(trims) and 1 < len(set(trims)) < 6
    history[-1] = Message("tool", "Y" * 50_000)
    assert actor.reply("Done", history, tools=TOOLS, thinking=False)[-1].message.content == "Done"
    assert 1000 < actor.model.vocabulary.decode(actor.held).count("Y") < 12_000


def test_start_up_imports_no_constraint():
    check = "import sys, tabmind.chat; print([name for name in sys.modules if 'constraints' in name])"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"
