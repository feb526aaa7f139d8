"""The loop, on a scripted model."""

import asyncio
from dataclasses import replace

import pytest

from support.reference import run
from tabmind.agent.calls import MAX_PARALLEL, STOPPED
from tabmind.agent.events import ToolCallCompleted, ToolCallExecuting, ToolCallFailed, ToolResult
from tabmind.agent.loop import Agent
from tabmind.chat import ReplyOptions
from tabmind.decoding.settings import Sampling
from tabmind.events import GenerationEnd, Stats
from tabmind.messages import Message, ToolCall
from tabmind.tools.tool import Access, Tool

QUESTION = [Message("user", "Go.")]


class Script:
    """Makes each step's calls, then answers."""

    def __init__(self, *steps):
        self.steps, self.seen = list(steps), []

    async def reply(self, messages, settings, options, *, cancelled, restore):
        self.seen.append((list(messages), options))
        step = self.steps.pop(0) if self.steps else []
        calls = tuple(ToolCall(f"{len(self.seen)}.{index}", *call) for index, call in enumerate(step))
        stats = Stats(10, 4, 3, 100, 0.5, 2.0, 1.5)
        yield GenerationEnd("tool_calls" if calls else "stop", stats, Message("assistant", "", tool_calls=calls))


def events_of(agent, messages=QUESTION, options=None, stop_on=()):
    async def collect():
        stop, seen = asyncio.Event(), []
        async for event in agent.run(messages, Sampling(), options or ReplyOptions(), stop):
            seen.append(event)
            if isinstance(event, stop_on):
                stop.set()
        return seen

    return run(collect())


def results(events):
    return [event.message.content for event in events if isinstance(event, ToolResult)]


@pytest.fixture
def log():
    return []


@pytest.fixture
def wait(log):
    async def wait(name: str, ticks: int = 1) -> str:
        """Take a while."""
        log.append(f"+{name}")
        await asyncio.sleep(ticks / 100)
        log.append(f"-{name}")
        return name

    return Tool.of(wait)


def test_calls_run_in_parallel_up_to_the_limit_with_results_in_order(wait, log):
    script = Script([("wait", {"name": name, "ticks": 7 - index}) for index, name in enumerate("abcdef")])
    events = events_of(Agent(script, [wait]))
    assert results(events) == [message.content for message in script.seen[1][0][2:]] == list("abcdef")
    running = [sum(1 if entry[0] == "+" else -1 for entry in log[:end]) for end in range(len(log))]
    assert max(running) == MAX_PARALLEL
    stats = events[-1].stats
    assert (stats.steps, stats.input_tokens, stats.cached_tokens, stats.output_tokens) == (2, 20, 8, 6)
    assert stats.tokens_per_second == 2 and 0 < stats.tool_seconds <= stats.total_seconds


def test_calls_that_change_the_same_file_run_in_order(wait, log):
    writer = replace(wait, access=lambda arguments: Access(arguments["name"][0], writes=True))
    calls = [("wait", {"name": "a1", "ticks": 5}), ("wait", {"name": "a2"}), ("wait", {"name": "b"})]
    events_of(Agent(Script(calls), [writer]))
    assert log.index("+b") < log.index("-a1") < log.index("+a2")


def test_every_failure_becomes_a_result_that_the_model_reads(wait, log):
    def crash() -> str:
        """Fail."""
        raise KeyError("gone")

    tools = [replace(wait, seconds=0.01), Tool.of(crash), Tool.of(crash, "guarded", needs_approval=True)]
    calls = [
        ("absent", {}),
        ("wait", {"name": 5}),
        ("crash", {}),
        ("wait", {"name": "a", "ticks": 500}),
        ("guarded", {}),
    ]
    script = Script(calls)
    events = events_of(Agent(script, tools))
    assert [type(event) for event in events if isinstance(event, ToolResult)] == [ToolCallFailed] * 5
    causes = ["no tool named absent", "name", "KeyError: 'gone'", "within 0.01 s", "user refused"]
    for message, cause in zip(script.seen[1][0][2:], causes, strict=True):
        assert cause in message.content
    assert events[-1].reason == "stop" and log == ["+a"]


def test_an_approved_call_runs(wait):
    async def approve(call):
        return call.arguments["name"] == "yes"

    script = Script([("wait", {"name": "yes"}), ("wait", {"name": "no"})])
    events = events_of(Agent(script, [replace(wait, needs_approval=True)], approve))
    assert [type(event) for event in events[1:-2] if isinstance(event, ToolResult)] == [
        ToolCallCompleted,
        ToolCallFailed,
    ]


def test_the_loop_ends_at_ten_steps_and_forces_a_call_only_once(wait):
    script = Script(*[[("wait", {"name": "a", "ticks": 0})]] * 20)
    events = events_of(Agent(script, [wait]), options=ReplyOptions(tool_choice="required"))
    assert (events[-1].reason, len(results(events))) == ("step_limit", 10)
    assert [options.tool_choice for _, options in script.seen[:2]] == ["required", "auto"]


def test_stop_ends_running_and_waiting_calls(wait, log):
    script = Script([("wait", {"name": name, "ticks": 6000}) for name in "abcde"])
    events = events_of(Agent(script, [wait]), stop_on=ToolCallExecuting)
    assert (events[-1].reason, results(events)) == ("cancelled", [STOPPED] * 5)
    assert "+e" not in log and len(script.seen) == 1


def test_long_output_is_cut_with_a_note(wait):
    [result] = results(events_of(Agent(Script([("wait", {"name": "start" + "x" * 10**5 + "end"})]), [wait])))
    assert result.startswith("start") and result.endswith("end") and "characters were cut" in result
    assert len(result) < 8100


def test_a_call_left_by_a_closed_tab_gets_a_result():
    script = Script()
    events_of(Agent(script), [*QUESTION, Message("assistant", "", tool_calls=(ToolCall("1", "wait", {}),)), *QUESTION])
    assert [(message.role, message.tool_call_id) for message in script.seen[0][0][2:]] == [("tool", "1"), ("user", "")]
