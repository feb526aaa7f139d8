"""The loop and the cache, on scripted backends."""

import hashlib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mind.scripted import GREEDY, Scripted, events, saying, text, user
from support.reference import model_of
from tabmind.chat import Chat
from tabmind.decoding.cache import PrefixCache
from tabmind.decoding.settings import Sampling
from tabmind.errors import TabmindError
from tabmind.events import ContextTrimmed, PrefillProgress, ThinkingDelta
from tabmind.messages import Message


def by_hash(held):
    return 70 + hashlib.sha256(repr(held).encode()).digest()[0] % 20


@pytest.fixture(scope="module")
def model(tiny_source):
    return model_of(tiny_source)


@given(
    st.lists(st.tuples(st.text("ab ", max_size=40), st.integers(0, 3), st.integers(0, 9)), max_size=6), st.booleans()
)
def test_reuse_rollback_and_stop_give_a_fresh_runs_tokens(model, turns, can_rewind):
    chat, history = Chat(model, PrefixCache(Scripted(by_hash, can_rewind=can_rewind), prefill_batch=8)), []
    for question, undone, stop_after in turns:
        history = history[: max(len(history) - 2 * undone, 0)] + user(question)
        events(chat, history, stop_after=stop_after)
        expected = text(events(Chat(model, PrefixCache(Scripted(by_hash))), history))
        assert text(events(chat, history)) == expected
        history.append(Message("assistant", expected))


@pytest.mark.parametrize("can_rewind", [True, False])
def test_a_follow_up_runs_only_new_tokens_even_after_an_unusual_spelling(model, can_rewind):
    letters = [token for letter in "the rain" for token in model.vocabulary.encode(letter)]
    assert letters != model.vocabulary.encode("the rain")
    backend = saying([*letters, 2, 2])
    backend.can_rewind = can_rewind
    chat = Chat(model, PrefixCache(backend))
    first = events(chat, user("Hi"), replace(GREEDY, max_tokens=None))
    held = len(backend.held)
    second = events(chat, [*user("Hi"), Message("assistant", text(first)), *user("So?")])
    assert second[-1].stats.cached_tokens == held
    assert backend.ran == second[-1].stats.input_tokens


def test_stop_during_prefill_keeps_what_was_read(model):
    backend = Scripted(by_hash)
    chat = Chat(model, PrefixCache(backend, prefill_batch=16))
    stopped = events(chat, user("x" * 200), stop_after=3)
    assert (stopped[-1].reason, backend.ran) == ("cancelled", 32)
    assert [event.done for event in stopped if type(event) is PrefillProgress] == [0, 16]
    assert events(chat, user("x" * 200))[-1].stats.cached_tokens == 32


def test_a_stop_string_ends_the_reply_and_never_shows(model):
    chat = Chat(model, PrefixCache(saying(model.vocabulary.encode("one; two END three"))))
    seen = events(chat, user("Hi"), Sampling(temperature=0, stop=("END", ";;")))
    assert (text(seen), seen[-1].reason) == ("one; two ", "stop")


def test_a_full_context_ends_the_reply(model):
    seen = events(Chat(model, PrefixCache(Scripted(by_hash, capacity=64))), user("Hi"), Sampling(temperature=0))
    assert seen[-1].reason == "length"
    assert seen[-1].stats.input_tokens + seen[-1].stats.output_tokens == 64


def test_a_reply_can_start_inside_the_thought(tiny_source):
    model = model_of(tiny_source, **{"chat_template.jinja": "{{ messages[-1].content }}<think>\n{{ '' }}"})
    chat = Chat(model, PrefixCache(saying([*model.vocabulary.encode("hm</think>\n\nYes"), 2])))
    seen = events(chat, user("Hi"), Sampling(temperature=0))
    assert (text(seen, ThinkingDelta), text(seen)) == ("hm", "Yes")


def test_oldest_turns_are_dropped_whole_and_seldom(model):
    backend = Scripted(by_hash, capacity=2000)
    chat, history, drops = Chat(model, PrefixCache(backend)), [Message("system", "RULES")], []
    for turn in range(60):
        history += user(f"Q{turn}:" + " the rain is on" * 6)
        seen = events(chat, history, replace(GREEDY, max_tokens=None), stop_after=12)
        drops += [event.dropped_turns for event in seen if type(event) is ContextTrimmed]
        assert seen[-1].stats.input_tokens <= 1500
        history.append(Message("assistant", text(seen)))
    kept = model.vocabulary.decode(backend.held)
    assert kept.startswith(f"<|im_start|>system\nRULES<|im_end|>\n<|im_start|>user\nQ{drops[-1]}:")
    assert len(set(drops)) < len(drops) / 5


@pytest.mark.parametrize("length", [1000, 2_000_000])
def test_an_over_long_message_is_refused_with_advice(model, length):
    with pytest.raises(TabmindError, match=r"too long.*Shorten"):
        events(Chat(model, PrefixCache(Scripted(by_hash))), user("x" * length))
