"""The API beside llama.cpp's server, and what Tabmind's own layers cost."""

import subprocess
import time
from collections.abc import Callable, Sequence
from functools import partial
from statistics import median
from typing import Any

from tabmind.errors import TabmindError
from tabmind.loading.shape import Shape
from tabmind.messages import Message
from tabmind_bench.comparison import _export_both
from tabmind_bench.gguf_export import export_gguf
from tabmind_bench.measures import _QUESTIONS, HISTORY_TOKENS, _log_book, _story
from tabmind_bench.native_bare import bare_ms_per_token
from tabmind_bench.native_servers import Server, describe_llama, llama_server, tabmind_server
from tabmind_bench.results import summarise
from tabmind_export.progress import Progress, Report
from tabmind_server.models.store import StoredModel
from tabmind_server.native.backend import NativeBackend
from tabmind_server.native.devices import usable_cores
from tabmind_server.native.loading import open_chat
from tabmind_server.subprocesses import module_command

Measure = Callable[[int], float]  # from the round to milliseconds

_PREFILL_TOKENS = 512
_DECODE_TOKENS = 96
_FIELDS = {"name": {"type": "string"}, "age": {"type": "integer"}, "role": {"enum": ["hero", "friend", "rival"]}}
_PERSON = {"type": "object", "properties": _FIELDS, "required": list(_FIELDS), "additionalProperties": False}
_CAST = {"name": "cast", "strict": True, "schema": {"type": "array", "items": _PERSON, "minItems": 8}}


def beside_llama_cpp(model: StoredModel, rounds: int, report: Report) -> dict[str, Any]:
    weights = _export_both(model, "gguf", lambda out: export_gguf(model.entry.source, out / "model.gguf"), report)
    threads = usable_cores()
    on_cpu = StoredModel(model.name, model.entry.model_copy(update={"device": "cpu"}))
    chat = open_chat(on_cpu, report, threads=threads)
    backend = chat.cache.backend
    assert isinstance(backend, NativeBackend)

    def prompt(text: str) -> list[int]:
        return chat.model.encode([Message("user", text)], thinking=False)

    def log_book(tokens: int) -> str:
        return next(book for book in map(_log_book, range(tokens)) if len(prompt(book)) >= tokens)

    def bare(width: int, number: int) -> float:
        shape = Shape.from_config(chat.model.config)
        return bare_ms_per_token(backend.session.runtime, shape, prompt(_story(number)), _DECODE_TOKENS, width)

    with tabmind_server(model, threads) as ours, llama_server(weights / "model.gguf", threads, report) as peer:
        makers: dict[str, Callable[[Server], Measure]] = {
            "prefill": lambda server: partial(_prefill, server, log_book(_PREFILL_TOKENS)),
            "decode": lambda server: partial(_decode, server),
            "followup": lambda server: partial(_followup, server, [log_book(HISTORY_TOKENS)]),
            "constrained": lambda server: partial(_constrained, server),
        }
        measured = {}
        for name, make in makers.items():
            own, theirs = _in_turns([make(ours), make(peer)], rounds, f"Timing {name}", report)
            measured[name] = own, theirs
        sides = [partial(_decode, ours), partial(bare, 2), partial(bare, 1)]
        api, paired, single = map(median, _in_turns(sides, 2 * rounds, "Timing a bare loop", report))
        facts = {"model": model.name, "backend": f"native onnxruntime, {threads} threads", **describe_llama(peer)}
    layers = {"api_ms": api, "bare_ms": paired, "overhead": api / paired - 1}
    layers |= {"bare_single_ms": single, "overhead_over_single": api / single - 1}
    [help_ms] = map(median, _in_turns([_help], 3 * rounds, "Timing --help", report))
    costs = {"layers": {name: round(value, 3) for name, value in layers.items()}, "help_ms": round(help_ms)}
    return facts | costs | summarise(measured)


def _in_turns(sides: Sequence[Measure], rounds: int, step: str, report: Report) -> list[list[float]]:
    """Round 0 warms up, and the order turns round each time."""
    samples: list[list[float]] = [[] for _ in sides]
    for number in range(rounds + 1):
        report(Progress(step, number, rounds + 1))
        for index in sorted(range(len(sides)), reverse=number % 2 == 0):
            samples[index].append(sides[index](number))
    return [side[1:] for side in samples]


def _prefill(server: Server, text: str, number: int) -> float:
    return server.ask([f"{number}. {text}"], 1).first_token_ms  # the number keeps it out of the cache


def _decode(server: Server, number: int, **more: Any) -> float:
    answer = server.ask([_story(number)], _DECODE_TOKENS, **more)
    if answer.tokens < _DECODE_TOKENS // 8:
        raise TabmindError("This model's replies are too short to time. Choose another with --model.")
    return answer.later_ms / (answer.tokens - 1)


def _constrained(server: Server, number: int) -> float:
    return _decode(server, number, response_format={"type": "json_schema", "json_schema": _CAST})


def _followup(server: Server, turns: list[str], number: int) -> float:
    answer = server.ask(turns, 16)
    turns += [answer.text, _QUESTIONS[number % len(_QUESTIONS)]]
    return answer.first_token_ms


def _help(number: int) -> float:
    started = time.perf_counter()
    subprocess.run(module_command("tabmind_server", "--help"), check=True, capture_output=True)
    return 1000 * (time.perf_counter() - started)
