"""Tabmind and its peers behind one interface, each in a page of the same browser."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from playwright.sync_api import Page

from tabmind_bench.driver import PATIENCE_MS, Driver
from tabmind_bench.hosting import PAGES

PROBE = (PAGES / "probe.js").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Timing:
    first_token_ms: float
    later_tokens: int
    later_ms: float


class Contender(ABC):
    def __init__(self, page: Page) -> None:
        self.page = page
        page.set_default_timeout(PATIENCE_MS)

    @abstractmethod
    def new_chat(self) -> None: ...

    @abstractmethod
    def say(self, text: str, tokens: int, *, sample: bool = False) -> Timing: ...

    def install_probe(self) -> None:
        self.page.workers[0].evaluate(PROBE)

    def skip_dispatches(self, skip: bool) -> None:
        self.page.workers[0].evaluate("skip => { probe.skipDispatches = skip }", skip)

    def last_step(self) -> dict[str, int]:
        return dict(self.page.workers[0].evaluate("probe.lastStep"))


class Tabmind(Contender):
    """The real page, used as a person uses it."""

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver.page)
        self.driver = driver
        self.input_tokens = 0

    def new_chat(self) -> None:
        self.driver.new_chat()

    def say(self, text: str, tokens: int, *, sample: bool = False) -> Timing:
        sampling = {"temperature": int(sample), "top_p": 0.95, "top_k": 0, "repetition_penalty": 1}
        self.driver.change_settings(sampling=sampling | {"max_tokens": tokens}, tools=False)
        self.driver.submit(text)
        tap = self.driver.ending()
        stats = tap["end"]["stats"]
        self.input_tokens, later = stats["input_tokens"], stats["output_tokens"] - 1
        first = tap["firstText"] - tap["asked"] if tap["firstText"] else 1000 * stats["first_token_seconds"]
        return Timing(first, later, later and 1000 * later / stats["tokens_per_second"])


class Peer(Contender):
    """A page module with an `ask` function. `say` hands the peer its cache, where it has to be handed one."""

    def __init__(self, page: Page, url: str, module: str) -> None:
        super().__init__(page)
        self._module = url + module
        self._messages: list[dict[str, str]] = []
        page.goto(url)

    def new_chat(self) -> None:
        self._messages = []

    def say(self, text: str, tokens: int, *, sample: bool = False) -> Timing:
        answer = self._ask(text, tokens, sample, "kept" if self._messages else "new")
        self._messages += [{"role": "user", "content": text}, {"role": "assistant", "content": answer["text"]}]
        times = answer["times"]
        return Timing(times[0], len(times) - 1, times[-1] - times[0])

    def first_token_ms_without_cache(self, text: str) -> float:
        return float(self._ask(text, 1, False, "none")["times"][0])

    def _ask(self, text: str, tokens: int, sample: bool, cache: str) -> Any:
        messages = [*self._messages, {"role": "user", "content": text}]
        return self.call("ask", {"messages": messages, "tokens": tokens, "sample": sample, "cache": cache})

    def call(self, function: str, value: object) -> Any:
        script = "async ([module, name, value]) => (await import(module))[name](value)"
        return self.page.evaluate(script, [self._module, function, value])
