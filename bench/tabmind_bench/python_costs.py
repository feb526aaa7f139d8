"""What Tabmind's Python costs in the page. Dispatches must be no-ops by now."""

from statistics import median

from tabmind_bench.contenders import Tabmind
from tabmind_bench.texts import Texts

_TURNS = 100
_REPLY = """async messages => {
  const main = document.querySelector("script[type=module]").src;
  const [{command}, {replyFields}] = await Promise.all(
    ["mind.js", "../storage/settings.js"].map(path => import(new URL(path, main))));
  command("reply", {...replyFields({}), messages, sampling: {max_tokens: 1}});
}"""


def per_token_ms(ours: Tabmind, texts: Texts) -> float:
    ours.new_chat()
    ours.probe("probe.gapsMs = []")
    ours.say(texts.story(), 256, sample=True)
    return round(float(median(ours.probe("probe.gapsMs"))), 2)


def history_ms(ours: Tabmind, texts: Texts) -> float:
    """From the page's command to the token ids, for 100 turns of which the last is new."""
    messages, samples = [], []
    for turn in range(1, _TURNS + 6):
        messages.append({"role": "user", "content": texts.passage(15)})
        if turn >= _TURNS:
            ours.page.evaluate(_REPLY, messages)
            tap = ours.driver.ending()
            samples.append(tap["encoded"] - tap["asked"])
        messages.append({"role": "assistant", "content": texts.passage(30)})
    return round(float(median(samples[1:])), 2)
