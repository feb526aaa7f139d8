"""Tabmind and its peers behind one interface, each in a page of the same browser."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from playwright.sync_api import Page

from tabmind_bench.driver import PATIENCE_MS, Driver
from tabmind_bench.hosting import PAGES

PROBE = (PAGES / "probe.js").read_text(encoding="utf-8")
SCRIPT = (PAGES / "script.js").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Timing:
    text: str
    first_token_ms: float
    later_tokens: int
    later_ms: float
    later_passes: int
    since_navigation_ms: float  # at the first token


class Contender(ABC):
    def __init__(self, name: str, page: Page, vocabulary_size: int) -> None:
        self.name, self.page, self._vocabulary_size = name, page, vocabulary_size
        page.set_default_timeout(PATIENCE_MS)

    @abstractmethod
    def new_chat(self) -> None: ...

    @abstractmethod
    def say(self, text: str, tokens: int, *, sample: bool = False, script: Sequence[int] = ()) -> Timing:
        """With a `script`, each token is forced after its forward pass."""

    @abstractmethod
    def wait_for_model(self) -> None: ...

    def reload(self) -> None:
        self.page.reload(wait_until="domcontentloaded")

    def probe(self, expression: str) -> Any:
        """Evaluate it in the engine's worker, where probe.js has run."""
        worker = self.page.workers[0]
        worker.evaluate(PROBE)
        return worker.evaluate(expression)

    def force(self, replies: Sequence[Sequence[int]]) -> None:
        self.page.workers[0].evaluate(SCRIPT)
        self.page.workers[0].evaluate("values => script.load(...values)", [replies, self._vocabulary_size])


class Tabmind(Contender):
    """The real page, used as a person uses it."""

    def __init__(self, driver: Driver, vocabulary_size: int) -> None:
        super().__init__("tabmind", driver.page, vocabulary_size)
        self.driver = driver

    def new_chat(self) -> None:
        self.driver.new_chat()

    def wait_for_model(self) -> None:
        self.page.wait_for_function("() => tap.load", polling=100)

    def say(self, text: str, tokens: int, *, sample: bool = False, script: Sequence[int] = ()) -> Timing:
        sampling = {"temperature": int(sample), "top_p": 0.95, "top_k": 0, "repetition_penalty": 1}
        self.driver.change_settings(sampling=sampling | {"max_tokens": tokens}, tools=False)
        if script:
            self.force([script])
        self.driver.submit(text)
        tap = self.driver.ending()
        stats = tap["step"]["stats"]
        later = stats["output_tokens"] - 1
        first = tap["firstText"] or tap["ended"]
        later_ms = later and 1000 * later / stats["tokens_per_second"]
        return Timing(
            tap["step"]["message"]["content"], first - tap["asked"], later, later_ms, stats["decode_passes"], first
        )


class Peer(Contender):
    """A page module with an `ask` function. `say` keeps the peer's cache, and hands it over if it must be."""

    def __init__(self, name: str, page: Page, url: str, module: str, vocabulary_size: int) -> None:
        super().__init__(name, page, vocabulary_size)
        self._module = url + module
        self._messages: list[dict[str, str]] = []
        page.goto(url)

    def new_chat(self) -> None:
        self._messages = []

    def wait_for_model(self) -> None:
        self.ask(2, prompt="Hello", cache="new")

    def say(self, text: str, tokens: int, *, sample: bool = False, script: Sequence[int] = ()) -> Timing:
        cache = "kept" if self._messages else "new"
        self._messages.append({"role": "user", "content": text})
        timing = self.ask(tokens, script, messages=self._messages, sample=sample, cache=cache)
        self._messages.append({"role": "assistant", "content": timing.text})
        return timing

    def ask(self, tokens: int, script: Sequence[int] = (), **question: object) -> Timing:
        """`question` has the other fields of pages/peer.d.ts."""
        call = "async ([module, question]) => (await import(module)).ask(question)"
        answer = self.page.evaluate(call, [self._module, {"tokens": tokens, "script": script, **question}])
        times, later = answer["times"], answer["tokens"] - 1
        return Timing(answer["text"], times[0], later, times[-1] - times[0], later, answer["asked"] + times[0])


class Transformers(Peer):
    def __init__(self, page: Page, url: str, vocabulary_size: int) -> None:
        super().__init__("transformers", page, url, "transformers-page.js", vocabulary_size)

    def first_token_ms_without_cache(self, text: str) -> float:
        return self.ask(1, messages=[*self._messages, {"role": "user", "content": text}], cache="none").first_token_ms


class Wllama(Peer):
    def __init__(self, page: Page, url: str, vocabulary_size: int, *, on_gpu: bool) -> None:
        super().__init__("wllama", page, url, f"wllama-page.js?{'gpu' if on_gpu else 'cpu'}", vocabulary_size)

    def ask(self, tokens: int, script: Sequence[int] = (), **question: object) -> Timing:
        if script:
            self.force([script])
        return super().ask(tokens, script, **question)
