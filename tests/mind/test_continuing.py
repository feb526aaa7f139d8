"""A reply that was cut off goes on where it stopped."""

import pytest

from mind.scripted import OWN_TEMPLATES, Actor, marked_model, text, user
from support.reference import run
from tabmind.chat import ReplyOptions
from tabmind.decoding.settings import Sampling
from tabmind.events import ThinkingDelta


@pytest.mark.parametrize("template", OWN_TEMPLATES)
@pytest.mark.parametrize("tokens", [12, 45])
@pytest.mark.parametrize("form", [{}, {"regex": "[A-Za-z ]+!"}], ids=["free", "held"])
def test_its_parts_make_the_whole_reply(tiny_source, template, tokens, form):
    actor = Actor(marked_model(tiny_source, OWN_TEMPLATES[template]))
    thought, answer = "Quick zephyrs blow, vexing Jim.", "Sphinx of black quartz judge my vow and jump over a lazy dog!"
    whole = "<think>\n" * (template == "hermes") + f"{thought}\n</think>\n\n{answer}"
    begun = actor.reply(whole, settings=Sampling(0, max_tokens=tokens), thinking_budget=None, **form)[-1].message
    assert begun.reasoning and begun.content != answer
    rest = whole[whole.index(begun.content or begun.reasoning) + len(begun.content or begun.reasoning) :]
    seen = actor.reply(rest, [*user("Hi"), begun], continues=True, **form)
    assert (seen[-1].message.reasoning, seen[-1].message.content) == (thought, answer)
    assert (begun.reasoning + text(seen, ThinkingDelta), begun.content + text(seen)) == (thought, answer)


def test_a_prefill_leaves_only_the_users_message_to_read(tiny_source):
    actor = Actor(marked_model(tiny_source, OWN_TEMPLATES["hermes"]))
    history = [*user("A long question. " * 9), actor.reply("Yes.")[-1].message]
    actor._start = 0
    run(actor.chat.prefill(start := actor.chat.start_of(history, ReplyOptions())))
    assert actor.reply("No.", [*history, *user("Why?")])[-1].stats.cached_tokens == len(start) > 50
