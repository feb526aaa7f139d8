"""How quick the page is with a large history: a visit, a search, opening a long chat, and drawing a long reply."""

import itertools
import random
import re
import time
from collections import defaultdict
from statistics import mean
from typing import Any

from tabmind.conversations.records import Tree, new_message
from tabmind_bench.driver import Driver, open_app
from tabmind_bench.hosting import PAGES
from tabmind_bench.results import spread_of
from tabmind_export.progress import Progress, Report
from tabmind_server.models.store import StoredModel

CHATS = 1_000
MESSAGES = 10
LONG_CHAT = 500
REPLY_TOKENS = 10_000
_TOKEN = re.compile(r".{1,4}", re.DOTALL)  # the usual length, in English
_TOKENS_PER_DRAWING = 10
_WORDS = re.findall(
    r"\w+", "the tide turns at a quiet harbour where every boat waits for wind and light under old stone"
)


def measure(model: StoredModel, rounds: int, report: Report) -> dict[str, Any]:
    """Milliseconds. The two `draw` figures are per 100 tokens, over the reply's first and last tenth."""
    rng, samples = random.Random(0), defaultdict(list)
    with open_app([model], report) as (driver, _):
        report(Progress(f"Storing {CHATS:,} chats"))
        driver.add_chats([_chat(rng, number, LONG_CHAT if number == 1 else MESSAGES) for number in range(CHATS)])
        driver.page.add_init_script(path=PAGES / "app-speed.js")
        driver.page.wait_for_function("() => navigator.serviceWorker.controller")
        for number in range(rounds):
            report(Progress(f"Timing the page, round {number + 1} of {rounds}"))
            for name, milliseconds in _round(driver, rng).items():
                samples[name].append(milliseconds)
    return {name: spread_of(values) for name, values in samples.items()}


def _round(driver: Driver, rng: random.Random) -> dict[str, float]:
    page = driver.page
    page.evaluate("sessionStorage.clear()")
    page.reload()
    times = {"warm_visit": page.evaluate("appSpeed.visit")}
    driver.choose()  # Python has booted
    times["open_500_messages"] = page.evaluate(f"appSpeed.open('Chat 1:', 'mark1x{LONG_CHAT - 1}x')")
    times["search_1000_chats"] = page.evaluate(f"appSpeed.search('mark{CHATS - 1}x{MESSAGES - 1}x')")
    times["search_common_word"] = page.evaluate(f"appSpeed.search('{_WORDS[1]}')")
    driver.new_chat()
    text = (token for _ in itertools.count() for token in _TOKEN.findall(_answer(rng)))
    pieces = ["".join(itertools.islice(text, _TOKENS_PER_DRAWING)) for _ in range(REPLY_TOKENS // _TOKENS_PER_DRAWING)]
    drawings, tenth = page.evaluate("pieces => appSpeed.draw(pieces)", pieces), len(pieces) // 10
    for name, part in (("draw_start", drawings[:tenth]), ("draw_end", drawings[-tenth:])):
        times[name] = mean(part) * 100 / _TOKENS_PER_DRAWING
    return times


def _sentence(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(_WORDS, k=words))


def _answer(rng: random.Random) -> str:
    items = "".join(f"- **{_sentence(rng, 2)}**: {_sentence(rng, 8)}\n" for _ in range(3))
    code = "".join(f"{rng.choice(_WORDS)}_{line} = len({_sentence(rng, 3)!r})\n" for line in range(5))
    return f"{_sentence(rng, 60)}.\n\n{items}\n```python\n{code}```\n\n{_sentence(rng, 30)}, or $x^2$.\n\n"


def _chat(rng: random.Random, number: int, length: int) -> Tree:
    """Each message ends in a word of its own."""
    ids = [None, *(f"{number}.{place}" for place in range(length))]
    messages = [
        new_message(
            f"{number}.{place}",
            ids[place],
            "assistant" if place % 2 else "user",
            f"{_answer(rng) if place % 2 else _sentence(rng, 25)} mark{number}x{place}x",
            conversation=str(number),
        )
        for place in range(length)
    ]
    title, updated = f"Chat {number}: {_sentence(rng, 4)}", (time.time() - 3600 * number) * 1000
    return {"id": str(number), "title": title, "updated": updated, "leaf": ids[-1], "messages": messages}
