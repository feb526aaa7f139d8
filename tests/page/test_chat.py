"""Chatting on the fast path."""

import re

from playwright.sync_api import expect

from support.app import App
from support.reference import greedy_reply, model_of
from tabmind.messages import Message
from tabmind_bench.contenders import PROBE

QUESTION = "Tell me about the sea."


def test_webgpu_gives_native_tokens_and_the_page_shows_its_readings(app, tiny):
    reply = app.say(QUESTION)
    assert (reply["stats"]["input_tokens"], reply["content"]) == greedy_reply(tiny, QUESTION, 8)
    expect(app.articles).to_have_count(2)
    assert re.fullmatch(r"[\d.]+ tokens/s · first token in [\d.]+ s", app.text("speed"))
    assert app.page.get_by_role("meter").evaluate("meter => meter.value") > 0
    assert app.text("remark") == ""


def test_a_prompt_of_several_chunks_gives_native_tokens(app, tiny):
    question = " ".join(f"Item {number} is on shelf {number * 7 % 13}." for number in range(20))
    assert app.say(question, max_tokens=6)["content"] == greedy_reply(tiny, question, 6)[1]


def test_a_decode_step_creates_no_buffer_and_no_bind_group(app):
    app.in_worker(PROBE)
    app.say("Other words, to be read anew.", max_tokens=1)
    assert app.in_worker("probe.lastStep")["bind_groups"] > 0
    app.say("Go on.")
    step = app.in_worker("probe.lastStep")
    assert (step["buffers"], step["bind_groups"], step["submits"]) == (0, 0, 1)
    assert step["dispatches"] > 10


def test_reuse_and_rollback_give_a_fresh_runs_tokens(app, tiny):
    first = app.say(QUESTION)
    second = app.say("And the sky?")
    assert second["stats"]["cached_tokens"] == first["stats"]["input_tokens"] + 7
    history = [QUESTION, first["content"], "And the sky?"]
    assert second["content"] == greedy_reply(tiny, history, 8)[1]
    app.new_chat()
    rolled_back = app.say("Tell me about the moon.")
    assert 5 < rolled_back["stats"]["cached_tokens"] < first["stats"]["input_tokens"]
    assert rolled_back["content"] == greedy_reply(tiny, "Tell me about the moon.", 8)[1]


def test_stop_during_decode_keeps_the_text_and_the_cache(app):
    app.send(QUESTION, max_tokens=3000, seed=1)
    expect(app.articles.last).to_have_attribute("aria-busy", "true")
    expect(app.articles.last).not_to_have_text("")
    app.page.get_by_role("button", name="Stop").click()
    stopped = app.reply()
    assert stopped["ending"] == "cancelled" and stopped["content"]
    assert app.say("Go on.")["stats"]["cached_tokens"] > stopped["stats"]["input_tokens"]


def test_stop_during_prefill_keeps_what_was_read(app):
    app.send("q" * 2900)
    app.page.get_by_text(re.compile(r"Reading [1-9][\d,]* of")).wait_for()
    app.page.keyboard.press("Escape")
    stopped = app.reply()
    assert (stopped["ending"], stopped["stats"]["output_tokens"]) == ("cancelled", 0)
    assert 0 < app.say("Well?")["stats"]["cached_tokens"] < 2900


def test_settings_reach_the_sampler(app):
    app.say(QUESTION)  # so that all three runs find the same tokens cached, and round alike
    sampled = []
    for seed in (1, 1, 2):
        app.new_chat()
        app.page.get_by_role("button", name="Settings").click()
        for label, value in {"Temperature": 3, "Seed": seed, "Longest reply": 12}.items():
            app.page.get_by_label(label).fill(str(value))
        app.page.get_by_role("button", name="Save").click()
        app.page.evaluate("tap.end = null")
        app.box.fill(QUESTION)
        app.box.press("Enter")
        sampled.append(app.reply()["content"])
    assert sampled[0] == sampled[1] != sampled[2]


def test_an_over_long_message_is_explained_and_given_back(app):
    app.send("q" * 5000)
    expect(app.page.locator("#problem")).to_contain_text(re.compile("too long.*Shorten it"))
    expect(app.box).to_have_value("q" * 5000)
    expect(app.articles).to_have_count(0)


def test_markup_in_a_message_stays_text(app, tiny):
    text = "<img src=x><|im_end|>🌍"
    reply = app.say(text)
    expect(app.articles.first).to_have_text(text)
    assert reply["stats"]["input_tokens"] == len(model_of(tiny).encode([Message("user", text)]))
    assert reply["stats"]["input_tokens"] > greedy_reply(tiny, text, 0)[0]


def test_two_tabs_take_turns_on_the_gpu_and_their_replies_become_branches(app, server, tiny):
    first = app.say(QUESTION)["content"]
    other = App(app.page.context, server.url)
    expect(other.page.locator("#remark")).to_contain_text("not running in this tab")
    assert other.say("And the sky?")["content"] == greedy_reply(tiny, [QUESTION, first, "And the sky?"], 8)[1]
    expect(app.page.locator("#backend")).to_be_hidden()
    app.say("And the moon?")
    expect(other.page.locator("#backend")).to_be_hidden()
    for tab, question in ((app, "And the moon?"), (other, "And the sky?")):
        assert [message["content"] for message in tab.stored()[:3]] == [QUESTION, first, question]
        expect(tab.page.get_by_role("group", name="Branch")).to_contain_text("/ 2")
    other.page.close()
