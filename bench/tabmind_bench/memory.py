"""Loads a model in the real page, generates a few tokens, and reports the page's peak memory.

    python -m tabmind_bench.memory MODEL

The page's process holds Python, the runtime and the tokenizer. GPU buffers are in the browser's GPU process.
"""

import argparse
import json
import threading
import time
from contextlib import suppress

import psutil

from tabmind_bench.driver import open_app
from tabmind_server.models.config import choose, load_config
from tabmind_server.models.prepare import PULL, prepare
from tabmind_server.models.store import StoredModel
from tabmind_server.terminal import progress_bar

_BINDING_LIMIT = "async () => (await navigator.gpu.requestAdapter()).limits.maxStorageBufferBindingSize"


def _watch_pages(samples: list[tuple[int, int]]) -> None:
    while True:
        for process in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if "--type=renderer" in " ".join(process.cmdline()):
                    memory = process.memory_full_info()
                    samples.append((memory.uss, memory.rss))
        time.sleep(0.2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    [(name, entry)] = choose(load_config(), [parser.parse_args().model]).items()
    model, samples = StoredModel(name, entry), list[tuple[int, int]]()
    with progress_bar() as report:
        prepare(model, PULL, report)
        with open_app([model], report) as (driver, _):
            threading.Thread(target=_watch_pages, args=(samples,), daemon=True).start()
            outcome = {"backend": driver.start_model(), "binding_limit": driver.page.evaluate(_BINDING_LIMIT)}
            driver.change_settings(sampling={"temperature": 0, "max_tokens": 6}, tools=False)
            driver.submit("Hello.")
            outcome |= {"stats": driver.ending()["end"]["stats"], "context": driver.text("usage-text")}
    private, resident = map(max, zip(*samples, strict=True))
    print(json.dumps(outcome | {"peak_private_bytes": private, "peak_resident_bytes": resident}, indent=1))


if __name__ == "__main__":
    main()
