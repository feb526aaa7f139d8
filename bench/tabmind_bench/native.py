"""The API beside llama.cpp's server, and what Tabmind's own layers cost."""

import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any

from tabmind.chat import Chat
from tabmind.errors import TabmindError
from tabmind.loading.shape import Shape
from tabmind.messages import Message
from tabmind_bench.measures import USUAL_CONTEXT
from tabmind_bench.native_bare import bare_ms_per_token
from tabmind_bench.native_servers import Server, describe_llama, llama_server, tabmind_server
from tabmind_bench.results import summarise
from tabmind_bench.texts import Texts
from tabmind_bench.weights import exported, gguf_of
from tabmind_export.progress import Progress, Report
from tabmind_server.models.store import StoredModel
from tabmind_server.native.backend import NativeBackend
from tabmind_server.native.devices import usable_cores
from tabmind_server.native.loading import open_chat
from tabmind_server.subprocesses import module_command

Measure = Callable[[], float]  # in milliseconds

_DECODE_TOKENS = 96
_FIELDS = {"name": {"type": "string"}, "age": {"type": "integer"}, "role": {"enum": ["hero", "friend", "rival"]}}
_PERSON = {"type": "object", "properties": _FIELDS, "required": list(_FIELDS), "additionalProperties": False}
_CAST = {"name": "cast", "strict": True, "schema": {"type": "array", "items": _PERSON, "minItems": 8}}


def beside_llama_cpp(model: StoredModel, rounds: int, seed: int, report: Report) -> dict[str, Any]:
    weights, threads = gguf_of(exported(model, report)), usable_cores()
    on_cpu = StoredModel(model.name, model.entry.model_copy(update={"device": "cpu"}))
    chat = open_chat(on_cpu, report, threads=threads)
    texts = partial(Texts, model, seed)  # each side draws the same prompts from its own

    with tabmind_server(model, threads) as ours, llama_server(weights / "model.gguf", threads, report) as peer:
        sides, measured = [_Side(ours, texts()), _Side(peer, texts())], {}
        for name in ("decode", "constrained", "prefill", "followup"):
            own, theirs = _in_turns([getattr(side, name) for side in sides], rounds, f"Timing {name}", report)
            measured[name] = own, theirs
        loops: list[Measure] = [
            partial(_Side(ours, texts()).decode, seed=1),  # so that nothing is drafted
            partial(_bare, chat, texts(), 2),
            partial(_bare, chat, texts(), 1),
        ]
        api, paired, single = map(median, _in_turns(loops, 2 * rounds, "Timing a bare loop", report))
        facts = {"model": model.name, "backend": f"native onnxruntime, {threads} threads", **describe_llama(peer)}
    [help_ms] = map(median, _in_turns([_help], 3 * rounds, "Timing --help", report))
    costs = {"api_token_ms": api, "bare_token_ms": paired, "bare_lone_token_ms": single, "help_ms": help_ms}
    costs |= {"overhead": api / paired - 1, "overhead_over_lone": api / single - 1}
    return facts | {"seed": seed} | {name: round(cost, 3) for name, cost in costs.items()} | summarise(measured)


def _in_turns(measures: Sequence[Measure], rounds: int, step: str, report: Report) -> list[list[float]]:
    """Round 0 warms up, and the order turns round each time."""
    samples: list[list[float]] = [[] for _ in measures]
    for number in range(rounds + 1):
        report(Progress(step, number, rounds + 1))
        for index in sorted(range(len(measures)), reverse=number % 2 == 0):
            samples[index].append(measures[index]())
    return [timed[1:] for timed in samples]


class _Side:
    def __init__(self, server: Server, texts: Texts) -> None:
        self._server, self._texts = server, texts
        self._turns: list[str] = []

    def decode(self, **more: Any) -> float:
        answer = self._server.ask([self._texts.story()], _DECODE_TOKENS, **more)
        if answer.tokens < 4:
            raise TabmindError("This model's replies are too short to time. Choose another with --model.")
        return answer.later_ms / (answer.tokens - 1)

    def constrained(self) -> float:
        return self.decode(response_format={"type": "json_schema", "json_schema": _CAST})

    def prefill(self) -> float:
        self._turns = []
        return self._say(f"{self._texts.passage(USUAL_CONTEXT)}\n\nSum this up.")

    def followup(self) -> float:
        """Run it in the chat that `prefill` left."""
        return self._say(self._texts.story())

    def _say(self, text: str) -> float:
        answer = self._server.ask([*self._turns, text], 8)
        self._turns += [text, answer.text]
        return answer.first_token_ms


def _bare(chat: Chat, texts: Texts, width: int) -> float:
    backend, prompt = chat.cache.backend, chat.model.encode([Message("user", texts.story())], thinking=False)
    assert isinstance(backend, NativeBackend)
    shape = Shape.from_config(chat.model.config)
    return bare_ms_per_token(backend.session.runtime, shape, prompt, _DECODE_TOKENS, width)


def _help() -> float:
    started = time.perf_counter()
    subprocess.run(module_command("tabmind_server", "--help"), check=True, capture_output=True)
    return 1000 * (time.perf_counter() - started)
