"""Saved KV caches, on a backend whose cache is the tokens themselves."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mind.scripted import OWN_TEMPLATES, Actor, Scripted, marked_model, user
from support.reference import run
from tabmind.decoding.cache import PrefixCache, shared_length
from tabmind.decoding.pace import Pace
from tabmind.decoding.saved import BLOCK_TOKENS, SavedCaches


class Disk:
    def __init__(self, size=10**9):
        self.size, self.folders, self.writes = size, {}, 0

    async def get(self, conversation, name):
        return self.folders.get(conversation, {}).get(name)

    async def put(self, conversation, name, content):
        self.folders[conversation] = self.folders.pop(conversation, {}) | {name: content}
        self.writes += 1

    async def names(self, conversation):
        return list(self.folders.get(conversation, {}))

    async def remove(self, conversation, names):
        if names is None:
            del self.folders[conversation]
        for name in names or ():
            del self.folders[conversation][name]

    async def sizes(self):
        return {key: sum(map(len, files.values())) for key, files in self.folders.items()}

    async def free_bytes(self):
        return self.size - sum((await self.sizes()).values())


@pytest.fixture(scope="module")
def model(tiny_source):
    return marked_model(tiny_source, OWN_TEMPLATES["hermes"])


class Tab:
    def __init__(self, model, disk, key="model", capacity=2000):
        self.backend = Scripted(lambda held: 0, capacity)
        self.cache = PrefixCache(self.backend)
        self.saved = SavedCaches(disk, self.backend, self.cache, model.prompts, key)

    def read(self, conversation, prompt):
        """How many of its tokens had to be run."""
        run(self.saved.restore(conversation, prompt, lambda: False))
        self.cache.keep_prefix_of(prompt)
        new = prompt[len(self.cache) :]
        run(self.cache.extend(new))
        assert self.backend.held == prompt
        run(self.saved.save(conversation, []))
        return len(new)


def tokens(count, seed=0):
    return random.Random(seed).choices(range(500), k=count)


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 700), st.integers(1, 300), st.booleans()), max_size=8))
def test_after_any_edits_switches_and_reloads_only_new_tokens_are_run(model, turns):
    disk, chats = Disk(), {}
    tab = Tab(model, disk)
    for seed, (name, kept, added, reloads) in enumerate(turns):
        tab = Tab(model, disk) if reloads else tab
        before = chats.get(name, [])
        prompt = before[:kept] + tokens(added, seed)
        assert tab.read(name, prompt) <= max(len(prompt) - shared_length(before, prompt), 1)
        if len(prompt) >= BLOCK_TOKENS:
            chats[name] = prompt


def test_a_new_chat_after_a_reload_takes_the_start_that_it_shares_with_the_latest(model):
    disk, opening = Disk(), tokens(300)
    Tab(model, disk).read("a", tokens(200, 1))
    Tab(model, disk).read("b", opening + tokens(200, 2))
    assert Tab(model, disk).read("c", opening + tokens(9, 3)) == 9


def test_a_turn_writes_only_its_own_blocks(model):
    disk = Disk()
    Tab(model, disk).read("a", tokens(1500))
    disk.writes = 0
    Tab(model, disk).read("a", tokens(1510))
    assert disk.writes == 2


def test_a_damaged_block_is_run_again_and_mended(model):
    disk = Disk()
    Tab(model, disk).read("a", tokens(500))
    name, content = list(disk.folders["a"].items())[1]
    disk.folders["a"][name] = content[:-9] + b"7" + content[-8:-4] + b"\0\0\0\0"
    assert [Tab(model, disk).read("a", tokens(500)) for _ in range(2)] == [500 - BLOCK_TOKENS, 1]


def test_another_model_takes_none_of_it_and_a_smaller_context_what_fits(model):
    disk = Disk()
    Tab(model, disk).read("a", tokens(500))
    assert Tab(model, disk, capacity=300).read("a", tokens(290)) == 290 - 2 * BLOCK_TOKENS
    assert Tab(model, disk, "other").read("a", tokens(500)) == 500


def test_the_oldest_conversations_make_room(model):
    disk = Disk(size=40_000)
    tab = Tab(model, disk)
    for seed, name in enumerate("abcd"):
        tab.read(name, tokens(500, seed))
    assert list(disk.folders) == ["c", "d"]
    tab.read("e", tokens(1900))
    assert list(disk.folders) == ["e"] and run(disk.sizes())["e"] <= 10_100


def test_a_reply_keeps_its_own_tokens_across_a_reload(model, tiny_source):
    actor, disk = Actor(model), Disk()
    letters = [token for letter in "the other one " * 12 for token in model.vocabulary.encode(letter)]
    history = [*user("Hi"), actor.reply(letters)[-1].message, *user("More")]
    run(SavedCaches(disk, actor, actor.chat.cache, model.prompts, "model").save("a", history))
    fresh = marked_model(tiny_source, OWN_TEMPLATES["hermes"])
    assert fresh.encode(history) != model.encode(history)
    run(Tab(fresh, disk).saved.recall("a", history))
    assert fresh.encode(history) == model.encode(history)


def test_a_reloaded_tab_takes_the_saved_pace_and_a_running_one_keeps_its_own(model):
    disk, pace = Disk(), Pace(256, 0.2, 1.5)
    first, reloaded, running = (Tab(model, disk) for _ in range(3))
    first.cache.pace = pace
    first.read("a", tokens(500))
    running.read("b", tokens(10))
    for tab in (reloaded, running):
        run(tab.saved.recall("a", []))
    assert (reloaded.cache.pace, running.cache.pace) == (pace, Pace())
