import json
from dataclasses import asdict, replace

import numpy as np
import pytest

from support.reference import backend_of, run
from tabmind.errors import TabmindError
from tabmind.loading import known_answers
from tabmind.loading.offer import Offer, Variant
from tabmind.loading.plan import Device, make_plan
from tabmind.manifest import Manifest
from tabmind_server.models.config import load_config
from tabmind_server.models.offers import offer_of
from tabmind_server.models.store import StoredModel

GPU = Device("gpu", shader_f16=True, max_binding_bytes=2**27, memory_bytes=None, free_storage_bytes=10**11)
NO_GPU = replace(GPU, adapter=None, shader_f16=False, max_binding_bytes=0)


@pytest.fixture
def offer(home):
    return lambda name="MiniCPM5-2B": offer_of(StoredModel(name, load_config().models[name]))


def test_an_offer_survives_json(offer):
    assert Offer.from_fields(json.loads(json.dumps(asdict(offer())))) == offer()


@pytest.mark.parametrize(
    ("device", "precision", "reason"),
    [(GPU, "q4f16", "GPU"), (replace(GPU, shader_f16=False), "q4", "shader-f16"), (NO_GPU, "cpu", "no WebGPU")],
)
def test_the_best_precision_is_chosen_with_its_reason(offer, device, precision, reason):
    plan = make_plan(offer("Qwen3-0.6B"), device)
    assert (plan.precision, plan.obstacle) == (precision, None)
    assert reason in plan.why


def test_a_failure_steps_down_unless_the_user_overrules(offer):
    failures = {"q4f16": "It gave wrong numbers."}
    assert make_plan(offer(), GPU, failures=failures).precision == "q4"
    assert make_plan(offer(), GPU, failures=failures, chosen="q4f16").precision == "q4f16"


def test_the_default_model_gets_16k_of_context_and_shows_what_more_costs(offer):
    plan = make_plan(offer(), GPU)
    assert (plan.context, max(plan.context_choices)) == (16_384, 131_072)
    assert plan.context_choices[32_768] - plan.context_choices[16_384] == 43_008 * 16_384


def test_context_shrinks_to_the_binding_limit_and_to_small_memory(offer):
    assert make_plan(offer(), replace(GPU, max_binding_bytes=2**22), context=100_000).context == 8192
    assert make_plan(offer(), replace(GPU, memory_bytes=3 * 2**30)).context < 16_384


def test_what_cannot_fit_is_found_before_the_download(offer):
    too_deep = replace(offer(), variants={"cpu": Variant(5 * 10**9, exact=True)})
    assert "WebAssembly" in make_plan(too_deep, NO_GPU).obstacle
    assert "this device has" in make_plan(offer(), replace(GPU, memory_bytes=2**30)).obstacle
    cramped = replace(GPU, free_storage_bytes=10**9)
    assert "storage" in make_plan(offer(), cramped).obstacle
    assert make_plan(offer(), cramped, stored_bytes={"q4f16": 10**9}).obstacle is None


@pytest.mark.parametrize(
    ("spoil", "passes"),
    [
        (lambda logits: logits + np.random.default_rng(0).normal(0, 0.2, len(logits)).astype(np.float32), True),
        (lambda logits: logits + 100, True),
        (np.zeros_like, False),
        (lambda logits: logits * np.nan, False),
        (lambda logits: np.roll(logits, 1), False),
    ],
)
def test_known_answers_forgive_rounding_and_catch_garbage(tiny, spoil, passes):
    backend = backend_of(tiny)
    known = json.loads(json.dumps(run(known_answers.record(backend, 512))))

    class Spoiled:
        async def forward(self, tokens, position):
            return spoil(await backend.forward(tokens, position))

    assert (run(known_answers.deviation(Spoiled(), known)) <= known_answers.TOLERANCE) == passes


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format": 1', '"format": 2', "Upgrade"),
        ('"config.json"', '"../x"', "plain path"),
        ('"files"', '"f"', "damaged"),
    ],
)
def test_a_bad_manifest_is_refused(tiny, old, new, message):
    with pytest.raises(TabmindError, match=message):
        Manifest.from_json((tiny / "manifest.json").read_text(encoding="utf-8").replace(old, new))
