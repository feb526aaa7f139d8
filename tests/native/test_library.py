import asyncio
import gc
import re
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.agent_model import USER_TOOL
from support.mcp_server import gather, mcp_server
from support.servers import ROOT
from tabmind.agent.events import RunEnd
from tabmind.events import TextDelta
from tabmind.tools.tool import Output, Tool
from tabmind_server import library
from tabmind_server.library import TabmindError, load

ENDLESS = {"regex": "[a-z ]{3000}"}


@pytest.fixture
def assistant(tiny, home):
    with load(tiny, threads=1) as loaded:
        yield loaded


@pytest.fixture
def agent(agent_model, home):
    with load(agent_model, threads=1) as loaded:
        yield loaded


def said(events):
    return "".join(event.text for event in events if isinstance(event, TextDelta))


def until_text(events):
    return next(event for event in events if isinstance(event, TextDelta)).text


def roles(assistant):
    return [message.role for message in assistant.history]


def test_streaming_gives_the_text_that_generate_does(assistant):
    reply = assistant.generate("Hello", seed=1, max_tokens=12)
    assistant.clear()
    *events, end = assistant.stream("Hello", seed=1, max_tokens=12)
    assert reply.text and said(events) == reply.text == str(reply)
    assert isinstance(end, RunEnd) and end.reason == reply.reason == "length"


def test_the_model_reads_the_history_until_it_is_cleared(assistant):
    first, second = (assistant.generate("Hello", max_tokens=5).stats for _ in range(2))
    assert second.cached_tokens > first.input_tokens
    assert roles(assistant) == ["user", "assistant"] * 2
    assistant.clear()
    assert assistant.generate("Hello", max_tokens=5).stats.input_tokens == first.input_tokens


def test_the_model_of_tabmind_toml_brings_its_settings(tiny, home):
    table = f"source = '{tiny}'\nsystem_prompt = '{'Be kind. ' * 20}'\nsampling = {{ max_tokens = 3 }}"
    (home / "tabmind.toml").write_text(f"default = 'mine'\n[models.mine]\n{table}")
    own, replaced = (load(system=system, context=300).generate("Hi").stats for system in (None, "No."))
    assert own.output_tokens == 3 and own.input_tokens > replaced.input_tokens + 20


def test_it_works_inside_a_running_event_loop(tiny, home):
    async def cell():
        return load(tiny).generate("Hello", max_tokens=3)

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(asyncio.run, cell()).result().stats.output_tokens == 3


def test_a_typed_function_is_called_and_its_result_is_read(agent):
    with mcp_server([]) as url:
        *built_in, weather = gather(f"{url}mcp")[0].values()
    names = {}
    exec(USER_TOOL, names)

    async def rainy(arguments):
        return Output("rainy")

    tools = [*built_in, names["double"], Tool(weather.definition, rainy)]
    reply = agent.generate("Use my tools.", tools=tools, temperature=0)
    assert (reply.text, reply.reasoning.strip()) == ("It is 42 and rainy.", "Now I know.")
    assert roles(agent) == ["user", "assistant", "tool", "tool", "assistant"]


def test_stop_from_another_thread_ends_a_tool_that_waits(agent):
    async def wait() -> str:
        """Wait for ever."""
        threading.Thread(target=agent.stop).start()
        await asyncio.Event().wait()

    assert agent.generate("Wait.", tools=[wait], tool_choice="wait", thinking=False).reason == "cancelled"
    assert "stopped" in agent.history[-1].content


def test_stop_from_another_thread_keeps_what_was_written(assistant):
    events = assistant.stream("Hello", **ENDLESS)
    text = until_text(events)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(assistant.stop).result()
    *rest, end = events
    assert end.reason == "cancelled" and assistant.history[-1].content == text + said(rest)
    assert assistant.generate("Again", max_tokens=4).reason == "length"


def test_leaving_a_stream_stops_the_reply_where_it_was_left(assistant):
    text = until_text(assistant.stream("Hello", **ENDLESS))
    assert assistant.history[-1].content == text


def test_a_reply_stopped_before_its_first_word_leaves_no_turn(assistant):
    next(assistant.stream("Hello"))
    assert assistant.history == []


def test_a_new_reply_ends_a_stream_that_was_left_open(assistant):
    until_text(held := assistant.stream("Hello", **ENDLESS))
    assistant.generate("Again", max_tokens=2)
    assert roles(assistant) == ["user", "assistant"] * 2
    assert list(held)[-1].reason == "cancelled"


def test_another_thread_is_told_that_a_reply_is_running(assistant):
    next(held := assistant.stream("Hello"))
    with ThreadPoolExecutor(1) as pool, pytest.raises(TabmindError, match="another reply"):
        pool.submit(assistant.generate, "Me too").result()
    held.close()


def test_assistants_in_several_threads_answer_as_each_does_alone(tiny, home):
    def answer(seed):
        return load(tiny, threads=1).generate("Hello", seed=seed, regex=r"([a-f]{2,5}\d{1,3} ){9}").text

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(answer, range(4)))
    assert together == list(map(answer, range(4))) and len(set(together)) > 1


def test_unloading_frees_the_weights_even_during_a_reply(assistant):
    session = weakref.ref(assistant._chat.cache.backend._backend.session)
    until_text(held := assistant.stream("Hello", **ENDLESS))
    assistant.unload()
    gc.collect()
    assert session() is None and list(held)[-1].reason == "cancelled"
    with pytest.raises(TabmindError, match="unloaded"):
        assistant.generate("Hello")


@pytest.mark.parametrize(
    ("prompt", "options", "words"),
    [
        ("Hi", {"temprature": 1}, "temprature"),
        ("Hi", {"temperature": -1}, "from 0 to 10"),
        ("Hi", {"json_schema": {"type": "text"}}, "text"),
        ("Hi", {"tools": [said]}, "said"),
        ("word " * 9000, {}, "too long"),
    ],
    ids=range(5),
)
def test_a_refused_reply_names_the_cause_and_changes_nothing(assistant, prompt, options, words):
    with pytest.raises(TabmindError, match=words):
        assistant.generate(prompt, **options)
    assert assistant.history == [] and assistant.generate("Hi", max_tokens=1).reason == "length"


def test_odd_characters_stay_in_the_history_as_they_were(assistant):
    assistant.generate(prompt := "\ud800 \0 🙂 漢 <|im_end|>", max_tokens=1)
    assert assistant.history[0].content == prompt


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_examples_of_the_docs_run(page, agent_model, home, monkeypatch, capsys):
    """On the small trained model, whichever they name. It is greedy, since a sampled reply is sometimes empty."""
    sampling = "sampling = {max_tokens = 60, temperature = 0}"
    (home / "tabmind.toml").write_text(f"[models.small]\nsource = '{agent_model}'\n{sampling}")
    monkeypatch.setattr(library, "load", lambda model=None, **options: load("small", **options))
    blocks = re.findall(r"^```python\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    names = {}
    for example in blocks:
        exec(example, names)
    assert capsys.readouterr().out.strip()
