"""Long use leaves nothing behind, and a Stop spoils nothing."""

import random

import pytest

from support.app import App
from support.remote import Remote
from support.servers import Server

# Long enough for several prefill chunks and a saved block of the cache.
QUESTIONS = [f"{topic}? " + "Tell me more about it. " * 9 for topic in ("Sea", "Sky", "Sand")]
# What may come and go: caches that fill up, and the event loop's own.
SLACK = {"objects": 1_000, "py_proxies": 5, "js_proxies": 10}


@pytest.fixture(scope="module")
def remote(browser, tiny, agent_model, new_home):
    with Server("--model", tiny, agent_model, home=new_home()) as server, browser.new_context() as context:
        yield Remote(App(context, server.url))


def growth(remote, work, warm_up, rounds):
    for number in range(warm_up):
        work(number)
    before = remote.app.in_worker("faults.census()")
    for number in range(rounds):
        work(number)
    after = remote.app.in_worker("faults.census()")
    assert all(before.values()), before
    return {key: after[key] - before[key] for key in after if after[key] - before[key] > SLACK.get(key, 0)}


def test_200_turns_leave_buffers_proxies_and_memory_flat(remote):
    def turn(number):
        question = QUESTIONS[number // 10 % 2] + "Why" + "?" * (number % 10)
        remote.answer(question, conversation=f"chat {number // 10 % 2}", max_tokens=2)

    remote.load("tiny", context=512)
    assert growth(remote, turn, 40, 200) == {}


def test_20_model_switches_leave_buffers_proxies_and_memory_flat(remote):
    def switch(number):
        assert remote.load(["tiny", "agent"][number % 2], context=512)["type"] == "Loaded"

    remote.load("tiny", context=512)
    remote.answer("Hi", max_tokens=1)
    assert growth(remote, switch, 2, 20) == {}
    remote.command("unload", ["Unloaded"])
    assert remote.app.in_worker("faults.gpuBytes()") == 0


def moment(chance, at, most_skipped, most_ms, command="stop"):
    return {"at": at, "skip": chance.randint(0, most_skipped), "ms": chance.uniform(0, most_ms), "command": command}


def test_after_80_stops_in_load_prefill_and_decode_the_next_reply_is_a_fresh_runs(remote):
    chance, fresh, stopped = random.Random(0), {}, 0
    for question in QUESTIONS[:2]:
        remote.load("tiny", context=512)
        fresh[question] = remote.answer(question)
    for number in range(80):
        if number % 16 == 0:
            stopped += (
                remote.load("tiny", moment(chance, "Loading", 3, 50, "cancel"), context=512)["type"] == "Unloaded"
            )
            remote.load("tiny", context=512)
        else:
            stop = moment(chance, *chance.choice([("PrefillProgress", 0, 30), ("TextDelta", 3, 10)]))
            notices = remote.reply(chance.choice(QUESTIONS), stop, conversation=chance.choice("ab"), max_tokens=100)
            stopped += notices[-1].get("reason") == "cancelled"
        question = chance.choice(QUESTIONS[:2])
        assert remote.answer(question, conversation=chance.choice("ab")) == fresh[question], number
    assert stopped >= 75


def test_after_20_stops_around_tools_the_next_reply_is_a_fresh_runs(remote):
    chance, options = random.Random(0), {"tools": True, "max_tokens": 200}

    def first_step():
        stop = {"at": "GenerationEnd", "skip": 0, "ms": 0, "command": "stop"}
        step = next(n for n in remote.reply("Keep looking.", stop, **options) if n["type"] == "GenerationEnd")
        return step["message"]["reasoning"], [
            (call["name"], call["arguments"]) for call in step["message"]["tool_calls"]
        ]

    remote.load("agent")
    fresh = first_step()
    assert fresh[1] == [("search", {"text": "needle"})]
    for number in range(20):
        question, most_ms = ("Spin.", 500) if number % 7 == 0 else ("Keep looking.", 10)
        notices = remote.reply(question, moment(chance, "ToolCallExecuting", 0, most_ms), **options)
        assert notices[-1].get("reason") == "cancelled", number
        assert first_step() == fresh, number
