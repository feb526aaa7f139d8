"""`tabmind bench`."""

import json
from argparse import Namespace
from importlib.util import find_spec

from tabmind.errors import TabmindError
from tabmind_server.models.config import choose, load_config
from tabmind_server.models.store import StoredModel
from tabmind_server.terminal import progress_bar


def bench(options: Namespace) -> None:
    if not all(map(find_spec, ("gguf", "playwright", "safetensors"))):
        raise TabmindError('The benchmark needs the bench extra: pip install ".[bench]", or use: python run.py bench')
    from tabmind_bench import comparison, results

    [(name, entry)] = choose(load_config(), [options.model]).items()
    compare = comparison.beside_wllama_on_cpu if options.cpu else comparison.beside_transformers
    with progress_bar() as report:
        outcome = compare(StoredModel(name, entry), options.rounds, report)
    if options.json:
        print(json.dumps(outcome, indent=1))
    else:
        results.show(outcome)
