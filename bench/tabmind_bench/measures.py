"""What is timed. Contenders take turns, and the one who goes first changes each round."""

import itertools
from collections.abc import Iterator, Sequence

from tabmind.errors import TabmindError
from tabmind_bench.contenders import Contender, Peer, Tabmind
from tabmind_export.progress import Progress, Report

Samples = tuple[list[float], list[float]]  # milliseconds: ours, then the peer's

HISTORY_TOKENS = 1000
_DECODE_TOKENS = 24
_HOST_TOKENS = 128
_SUBJECTS = (
    "a lighthouse keeper",
    "a lost robot",
    "two rival bakers",
    "a river in spring",
    "an old map",
    "a night train",
)
_QUESTIONS = ("Which port came first?", "What did it carry?", "Was the weather fair?", "Name one more port.")
_PORTS = ("Bergen", "Porto", "Dakar", "Muscat", "Kochi", "Busan", "Lima")
_CARGOES = ("salt", "timber", "wool", "copper", "rice")


def _story(number: int) -> str:
    return f"Write story number {number + 1}: a long story about {_SUBJECTS[number % len(_SUBJECTS)]}."


def _log_book(days: int) -> str:
    entries = zip(range(1, days + 1), itertools.cycle(_PORTS), itertools.cycle(_CARGOES))
    lines = [f"On day {day} the ship reached {port} and took on {cargo}." for day, port, cargo in entries]
    return " ".join([*lines, "Sum up this log."])


def turns(pair: Sequence[Contender], rounds: int, step: str, report: Report) -> Iterator[tuple[int, int]]:
    """The round and the index of the contender. Round 0 warms up."""
    for number in range(rounds + 1):
        report(Progress(step, number, rounds + 1))
        for index in (0, 1) if number % 2 else (1, 0):
            pair[index].page.bring_to_front()
            yield number, index


def _per_token(contender: Contender, story: int, tokens: int, *, sample: bool) -> float:
    """Replies that end early are pooled until half the wanted tokens are timed."""
    count, milliseconds = 0, 0.0
    for attempt in range(20):
        contender.new_chat()
        timing = contender.say(_story(story + attempt), tokens, sample=sample)
        count, milliseconds = count + timing.later_tokens, milliseconds + timing.later_ms
        if count >= tokens // 2:
            return milliseconds / count
    raise TabmindError("This model's replies are too short to time. Choose another with --model.")


def decode(ours: Tabmind, peer: Peer, rounds: int, report: Report, tokens: int = _DECODE_TOKENS) -> Samples:
    pair = ours, peer
    samples: Samples = [], []
    for number, index in turns(pair, rounds, "Timing decode", report):
        cost = _per_token(pair[index], number, tokens if number else 6, sample=False)
        if number:
            samples[index].append(cost)
    return samples


def host_time(ours: Tabmind, peer: Peer, rounds: int, report: Report) -> Samples:
    """Run it straight after `decode`: the logits then keep a real distribution to sample from."""
    pair = ours, peer
    samples: Samples = [], []
    for contender in pair:
        contender.skip_dispatches(True)
    for number, index in turns(pair, rounds, "Timing the host", report):
        cost = _per_token(pair[index], number, _HOST_TOKENS, sample=True)
        if number:
            samples[index].append(cost)
    for contender in pair:
        contender.skip_dispatches(False)
    return samples


def followup(ours: Tabmind, peer: Peer, rounds: int, report: Report) -> tuple[Samples, list[float], int]:
    """First-token times with the peer handed its cache, the peer's without it, and the history's length."""
    report(Progress(f"Reading {HISTORY_TOKENS:,} tokens of history"))
    ours.new_chat()
    ours.say(_log_book(1), 1)
    one_day = ours.input_tokens
    ours.new_chat()
    ours.say(_log_book(11), 1)
    days = round((HISTORY_TOKENS - one_day) * 10 / (ours.input_tokens - one_day))
    pair, uncached = (ours, peer), []
    samples: Samples = [], []
    for contender in pair:
        contender.new_chat()
        contender.say(_log_book(days), 4)
    history = ours.input_tokens
    for number, index in turns(pair, rounds, "Timing follow-up questions", report):
        question = _QUESTIONS[number % len(_QUESTIONS)]
        if number and pair[index] is peer:
            uncached.append(peer.first_token_ms_without_cache(question))
        cost = pair[index].say(question, 4).first_token_ms
        if number:
            samples[index].append(cost)
    return samples, uncached, history
