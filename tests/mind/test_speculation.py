"""Drafting changes the number of passes, and nothing else."""

import random
import zlib
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mind.scripted import OWN_TEMPLATES, SIZE, Actor, Scripted, events, marked_model, tool, user
from tabmind.chat import Chat
from tabmind.decoding import cache
from tabmind.decoding.call_drafter import CallDrafter
from tabmind.decoding.drafters import ContextDrafter
from tabmind.decoding.settings import Sampling
from tabmind.messages import ToolCall
from tabmind.protocol.dialects import load_dialect, parameters_by_name

PASSAGE = " ".join(f"Crate {number * 37 % 101} holds {number * 53 % 89} pears." for number in range(12))


@pytest.fixture(scope="module")
def model(tiny_source):
    return marked_model(tiny_source, OWN_TEMPLATES["hermes"])


def on_a_clock(monkeypatch, backend, seconds):
    """Each pass of `backend` takes `seconds(its width)`, and is noted in the list that is returned."""
    now, widths = [0.0], []
    monkeypatch.setattr(cache, "time", SimpleNamespace(perf_counter=lambda: now[0]))
    rows = backend.forward_rows

    async def forward_rows(tokens, position):
        before = now[0]
        result = await rows(tokens, position)
        now[0] = before + seconds(len(tokens))
        widths.append(len(tokens))
        return result

    async def forward(tokens, position):
        now[0] += seconds(1)
        return await Scripted.forward(backend, tokens, position)

    backend.forward, backend.forward_rows = forward, forward_rows
    return widths


def repetitive(held):
    """Mostly a cycle, with noise that depends on everything in the cache."""
    logits = np.full(SIZE, -30, np.float32)
    logits[40:48] = np.random.default_rng(zlib.crc32(repr(held).encode())).normal(size=8)
    logits[40 + (held[-1] + 1) % 8] += 5
    return logits


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.sampled_from([0, 0.8, 1.3]), st.lists(st.integers(3, 90), min_size=1, max_size=3))
def test_the_same_draws_give_the_same_replies_with_drafts_wherever_they_are_stopped(model, seed, temperature, lengths):
    plain, drafting = (Scripted(repetitive, 300, max_rows=rows) for rows in (1, 32))
    with pytest.MonkeyPatch.context() as patch:
        widths = on_a_clock(patch, drafting, lambda width: 1)
        patch.setattr("tabmind.decoding.sampling.random", SimpleNamespace(Random=lambda _: random.Random(seed)))
        chats, history = [Chat(model, cache.PrefixCache(backend)) for backend in (plain, drafting)], user("Hi")
        for length in [*lengths, 300]:
            sampling = Sampling(temperature, max_tokens=length, presence_penalty=0.2)
            replies = [events(chat, history[-3:], sampling)[-1].message for chat in chats]
            assert replies[0] == replies[1]
            history += [replies[0], *user("On")]
    assert widths


@pytest.mark.parametrize(
    ("seconds", "most_passes", "most_wide"),
    [(lambda width: 1 + width / 30, 0.2, 100), (lambda width: width * 2, 1, 9)],
    ids=["wide passes are cheap", "they cost more than they save"],
)
def test_quoting_is_drafted_only_while_that_measures_a_gain(model, monkeypatch, seconds, most_passes, most_wide):
    actor = Actor(model, max_rows=32)
    widths = on_a_clock(monkeypatch, actor, seconds)
    end = actor.reply(PASSAGE, user(f"Repeat: {PASSAGE}"))[-1]
    assert end.message.content == PASSAGE
    assert end.stats.decode_passes < most_passes * end.stats.output_tokens
    assert 0 < len(widths) <= most_wide


def test_a_seeded_reply_is_never_drafted(model):
    end = Actor(model, max_rows=32).reply(PASSAGE, user(f"Repeat: {PASSAGE}"), Sampling(0, seed=1))[-1]
    assert end.stats.decode_passes == end.stats.output_tokens - 1


def test_guesses_that_keep_failing_are_not_checked(model, monkeypatch):
    backend = Scripted(lambda held: 40 + zlib.crc32(repr(held).encode()) % 50, 1000, max_rows=32)
    widths = on_a_clock(monkeypatch, backend, lambda width: 1 + width / 8)
    events(Chat(model, cache.PrefixCache(backend)), user("Hi"), Sampling(0, max_tokens=800))
    assert len(widths) < 8


def test_text_that_a_constraint_forces_is_drafted(model, monkeypatch):
    actor, line = Actor(model, max_rows=32), "Quick zephyrs blow, vexing daft Jim; ok 7"
    on_a_clock(monkeypatch, actor, lambda width: 1)
    end = actor.reply(line, regex=line[:-1] + "[0-9]", thinking=False)[-1]
    assert end.message.content == line
    assert end.stats.decode_passes < end.stats.output_tokens / 3


TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
TOOLS = [tool("clock"), tool("weather", city=TEXT, days=NUMBER), tool("write", ["path"], path=TEXT, mode=TEXT)]


@pytest.mark.parametrize("dialect", OWN_TEMPLATES)
def test_a_calls_markup_is_drafted_though_no_call_came_before(tiny_source, monkeypatch, dialect):
    actor = Actor(marked_model(tiny_source, OWN_TEMPLATES[dialect]), max_rows=32)
    on_a_clock(monkeypatch, actor, lambda width: 1 if width == 1 else 4)
    calls = [ToolCall("", "weather", {"city": "Oslo", "days": 3}), ToolCall("", "write", {"path": "a"})]
    for call in calls:
        end = actor.reply(load_dialect(dialect).write(call, str), tools=TOOLS, thinking=False)[-1]
        assert [made.arguments for made in end.message.tool_calls] == [call.arguments]
    assert end.stats.decode_passes < end.stats.output_tokens / 4


@pytest.mark.parametrize("name", OWN_TEMPLATES)
@given(before=st.lists(st.sampled_from(["<", '"', "<tool_call>", "<function", "so", "\n"])), city=st.text('ab "}'))
def test_the_end_of_a_call_is_guessed_whatever_came_before(model, name, before, city):
    dialect, vocabulary = load_dialect(name), model.vocabulary
    drafter = CallDrafter(dialect, parameters_by_name(TOOLS), vocabulary)
    unusual = dialect.write(ToolCall("", "weather", {"days": 1}), str)
    start, _, end = dialect.write(ToolCall("", "weather", {"city": city, "days": 7}), str).partition("7")
    for token in vocabulary.encode(f"{unusual}{''.join(before)}{start}7"):
        guess = drafter.guess(token, 31)
    assert vocabulary.decode(guess.tokens) == end


@given(st.lists(st.sampled_from([0, 1, 0xD800, 200_000]), min_size=2, max_size=60))
def test_a_guess_is_what_followed_the_last_token_somewhere_earlier(tokens):
    drafter = ContextDrafter(tokens[:1])
    for at, token in enumerate(tokens[1:], 1):
        guess = drafter.guess(token, 5)
        followers = {tokens[earlier + 1] for earlier in range(at) if tokens[earlier] == token}
        assert (guess.tokens[0] in followers and len(guess.tokens) == len(guess.kinds) == 5) if guess else not followers
