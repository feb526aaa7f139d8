import math
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabmind.decoding.penalties import Penalties
from tabmind.decoding.sampling import Sampler, draw
from tabmind.decoding.settings import Sampling
from tabmind.errors import TabmindError


def plain_distribution(logits, settings):
    ranked = sorted(range(len(logits)), key=lambda token: -logits[token])[: settings.top_k or None]
    weights = [math.exp((float(logits[token]) - float(logits[ranked[0]])) / settings.temperature) for token in ranked]
    kept, mass, total = {}, 0.0, sum(weights)
    for token, weight in zip(ranked, weights, strict=True):
        if mass >= settings.top_p * total or weight < settings.min_p:
            break
        kept[token] = weight
        mass += weight
    return {token: weight / mass for token, weight in kept.items()}


def assert_matches_reference(logits, settings, draws):
    generator, expected = random.Random(0), plain_distribution(logits, settings)
    counts = Counter(draw(logits, settings, generator) for _ in range(draws))
    assert counts.keys() <= expected.keys()
    for token, chance in expected.items():
        assert abs(counts[token] - chance * draws) <= 5 * math.sqrt(draws * chance * (1 - chance)) + 2


@pytest.mark.parametrize(
    "settings",
    [
        Sampling(),
        Sampling(temperature=0.5),
        Sampling(top_p=0.95),
        Sampling(top_p=0.3, temperature=2),
        Sampling(top_k=7),
        Sampling(min_p=0.05),
        Sampling(top_k=20, top_p=0.8, min_p=0.1, temperature=1.3),
    ],
    ids=repr,
)
def test_distribution_matches_a_plain_reference(settings):
    assert_matches_reference(np.random.default_rng(1).normal(0, 2, 300).astype(np.float32), settings, 8000)


def test_a_long_light_tail_widens_the_nucleus():
    logits = np.log(np.array([0.5, 0.2, 0.1, *[0.2 / 5000] * 5000], np.float32))
    settings = Sampling(top_p=0.72)
    assert plain_distribution(logits, settings).keys() == {0, 1, 2}
    assert_matches_reference(logits, settings, 3000)


@pytest.mark.parametrize("top_p", [1, 0.9])
def test_tokens_too_light_to_be_weighed_are_drawn_as_often_as_they_should_be(top_p):
    logits = np.log(np.array([1, *[0.9 / 2001] * 500, *[0.3 / 2001] * 1500], np.float32))
    settings, generator, edges = Sampling(top_p=top_p), random.Random(0), [0, 1, 501, 1200, 2001]
    expected = plain_distribution(logits, settings)
    drawn = [draw(logits, settings, generator) for _ in range(6000)]
    chances, _ = np.histogram(list(expected), edges, weights=list(expected.values()))
    assert set(drawn) <= expected.keys()
    assert np.histogram(drawn, edges)[0] / 6000 == pytest.approx(chances, abs=0.015)


@given(
    st.lists(st.integers(-6, 6), min_size=1, max_size=24),
    st.sampled_from([0.3, 1, 3]),
    st.sampled_from([0.013, 0.517, 0.931, 1]),
    st.integers(0, 30),
    st.sampled_from([0, 0.07, 1]),
)
def test_any_settings_match_the_reference_with_ties(values, temperature, top_p, top_k, min_p):
    settings = Sampling(temperature=temperature, top_p=top_p, top_k=top_k, min_p=min_p)
    assert_matches_reference(np.array(values, np.float32), settings, 200)


def test_a_seed_repeats_and_another_differs():
    def tokens(seed):
        sample = Sampler(Sampling(seed=seed), [0])
        return [sample(np.zeros(1000, np.float32)) for _ in range(10)]

    assert tokens(7) == tokens(7) != tokens(8)


def test_greedy_takes_the_best_token_after_penalties():
    sample = Sampler(Sampling(temperature=0, presence_penalty=2), [0])
    assert [sample(np.array([3, 2, 0], np.float32)) for _ in range(3)] == [0, 1, 0]


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_invalid_logits_are_an_error(bad):
    with pytest.raises(TabmindError, match="invalid numbers"):
        draw(np.array([1, bad], np.float32), Sampling(temperature=0), random.Random())


@given(st.lists(st.integers(0, 7), min_size=1), st.lists(st.integers(0, 7)), st.integers(0, 6))
def test_penalties_match_a_plain_reference(prompt, reply, window):
    settings = Sampling(repetition_penalty=1.5, presence_penalty=0.25, frequency_penalty=0.5, penalty_window=window)
    logits = np.linspace(-2, 3, 8, dtype=np.float32)
    penalties = Penalties(settings, prompt, 8)
    for token in reply:
        penalties.record(token)
    expected = []
    for token, value in enumerate(logits):
        if token in (prompt + reply)[-window:]:
            value = value / 1.5 if value > 0 else value * 1.5
        times = reply[-window:].count(token)
        expected.append(value - 0.5 * times - 0.25 * bool(times))
    np.testing.assert_allclose(penalties.apply(logits), expected, atol=1e-5)


@pytest.mark.parametrize(
    "change", [{"top_p": 1.5}, {"top_k": 0.5}, {"temperature": "hot"}, {"seed": True}, {"stop": [""]}, {"topp": 1}]
)
def test_a_bad_setting_is_refused_by_name(change):
    with pytest.raises(TabmindError, match=next(iter(change))):
        Sampling().updated(change)
