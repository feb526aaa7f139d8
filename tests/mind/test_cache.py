"""How the cache adapts to a device's speed, on a made-up clock."""

from types import SimpleNamespace

import pytest

from support.reference import run
from tabmind.decoding import cache


@pytest.fixture
def device(monkeypatch):
    class Device:
        capacity, can_rewind, now = 10_000, True, 0.0

        def __init__(self):
            self.held, self.runs = [], []

        async def forward(self, tokens, position):
            self.held[position:] = tokens
            self.runs.append(len(tokens))
            self.now += self.seconds(len(tokens))

    made = Device()
    monkeypatch.setattr(cache, "time", SimpleNamespace(perf_counter=lambda: made.now))
    return made


@pytest.mark.parametrize(
    ("seconds", "expected"),
    [
        (lambda count: count * (0.2 if count < 32 else 0.05), [16, 32, 32]),
        (lambda count: count * 0.2, [16, 32, 16]),
        (lambda count: count * (0.002 if count < 32 else 0.0005), [16, 16, 16]),
    ],
    ids=["slow, with a wide kernel", "slow", "fast"],
)
def test_a_short_run_is_widened_only_where_that_saves_a_wait(device, seconds, expected):
    device.seconds, prefix = seconds, cache.PrefixCache(device)
    for start, end in ((0, 100), (100, 116), (116, 132), (132, 148)):
        run(prefix.extend(range(start, end)))
    assert (device.runs[1:], device.held, len(prefix)) == (expected, list(range(148)), 148)


def test_one_slow_run_does_not_widen_a_quick_devices_runs_for_good(device):
    times = iter([0.1, 2, 0.05, 0.02])
    device.seconds, prefix = lambda count: next(times), cache.PrefixCache(device)
    for count in (100, 16, 16, 16):
        run(prefix.extend([0] * count))
    assert device.runs[1:] == [16, 32, 16]


@pytest.mark.parametrize(("seconds_per_token", "expected"), [(0.0001, 512), (0.03, 64)])
def test_chunks_grow_only_on_a_quick_device(device, seconds_per_token, expected):
    device.seconds, prefix = lambda count: count * seconds_per_token, cache.PrefixCache(device)
    for _ in range(5):
        run(prefix.extend([0] * prefix.chunk_size))
    assert prefix.chunk_size == expected
