"""`tabmind bench` and `tabmind eval`."""

import json
import random
from argparse import Namespace
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

from tabmind.errors import TabmindError
from tabmind_bench.browser import find_browser
from tabmind_server.models.config import choose, load_config
from tabmind_server.models.store import StoredModel
from tabmind_server.terminal import progress_bar


def _model(options: Namespace) -> StoredModel:
    """Also fails early for what would otherwise be missed only after an export."""
    if not all(map(find_spec, ("gguf", "playwright", "safetensors"))):
        raise TabmindError('This needs the bench extra. In a clone, use run.py, or: pip install ".[bench]"')
    if not getattr(options, "native", False):
        find_browser()
    return StoredModel(
        *next(iter(choose(load_config(options.config), [options.model] if options.model else []).items()))
    )


def _print(options: Namespace, outcome: dict[str, Any], show: Callable[[dict[str, Any]], None]) -> None:
    if options.json:
        print(json.dumps(outcome, indent=1))
    else:
        show(outcome)


def bench(options: Namespace) -> None:
    model = _model(options)
    from tabmind_bench import app_speed, comparison, native, results

    seed = options.seed or random.randrange(1, 10**6)
    with progress_bar() as report:
        if options.native:
            outcome = native.beside_llama_cpp(model, options.rounds, seed, report)
        elif options.app:
            outcome = {
                f"{name}_ms": spread for name, spread in app_speed.measure(model, options.rounds, report).items()
            }
        elif options.cpu:
            outcome = comparison.on_cpu(model, options.rounds, seed, report)
        else:
            outcome = comparison.on_gpu(model, options.rounds, options.skip, seed, report)
    _print(options, outcome, results.show)


def evaluate(options: Namespace) -> None:
    model = _model(options)
    from tabmind_bench.evaluation import scoring, tasks

    with progress_bar() as report:
        outcome = scoring.score(model, tasks.load_tasks(options.tasks, options.only), report)
    _print(options, outcome, scoring.show)
