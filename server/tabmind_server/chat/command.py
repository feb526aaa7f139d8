"""Reads the command's input, and answers once or starts a conversation."""

import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from rich.console import Console

from tabmind.agent.events import Event
from tabmind.decoding.constraints import check_schema
from tabmind.decoding.settings import Sampling
from tabmind.errors import TabmindError
from tabmind.events import GenerationEnd, TextDelta
from tabmind.prompt.fitting import MAX_MESSAGE_CHARACTERS
from tabmind.protocol.arguments import read_json
from tabmind_server.chat.display import CUT_OFF, show_reply
from tabmind_server.chat.inert import for_pipe
from tabmind_server.library import Assistant, load

_BROKEN_PIPE = 141  # what a shell reports for a program that SIGPIPE ended


def chat(options: Namespace) -> None:
    # All input is checked before the model is loaded, which may take minutes.
    sampling = {name: getattr(options, name) for name in ("temperature", "seed", "max_tokens")}
    Sampling().updated(sampling)
    settings = sampling | {"thinking": options.thinking, "json_schema": _schema(options.schema)}
    prompt = _prompt(options.prompt)
    with load(
        options.model, system=options.system, context=options.context, threads=options.threads, config=options.config
    ) as assistant:
        if prompt:
            _answer(assistant, prompt, settings)
        else:
            from tabmind_server.chat.interactive import Conversation  # pipes do without prompt_toolkit

            Conversation(assistant, settings).run()


def _schema(given: str | None) -> Any:
    if given is None:
        return None
    try:
        schema = read_json(given if given.lstrip().startswith("{") else Path(given).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise TabmindError(f"--schema takes a JSON schema, or a file that holds one: {error}") from error
    if not isinstance(schema, dict):
        raise TabmindError("--schema must be a JSON object.")
    check_schema(schema)
    return schema


def _prompt(words: list[str]) -> str:
    """Empty for a conversation."""
    piped = ""
    if sys.stdin and not sys.stdin.isatty():
        with open(sys.stdin.fileno(), encoding="utf-8-sig", closefd=False) as stdin:
            try:
                piped = stdin.read(MAX_MESSAGE_CHARACTERS + 1)
            except UnicodeDecodeError as error:
                raise TabmindError(f"Standard input is not UTF-8 text: {error}") from error
        if len(piped) > MAX_MESSAGE_CHARACTERS:
            raise TabmindError(f"Standard input has over {MAX_MESSAGE_CHARACTERS:,} characters. Send it in parts.")
    prompt = "\n\n".join(part for part in (" ".join(words), piped.removesuffix("\n")) if part.strip())
    if not prompt and (words or not (os.isatty(0) and os.isatty(1))):
        raise TabmindError("There is no prompt. Give one as an argument or on standard input, or chat at a terminal.")
    return prompt


def _answer(assistant: Assistant, prompt: str, settings: dict[str, Any]) -> None:
    as_json = settings["json_schema"] is not None
    with closing(assistant.stream(prompt, **settings)) as events:
        end = show_reply(Console(), events, as_json=as_json) if sys.stdout.isatty() else _write(events)
    if end.reason == "length":
        if as_json:
            raise TabmindError(f"{CUT_OFF} Its JSON is not complete.")
        print(f"tabmind: {CUT_OFF}", file=sys.stderr)


def _write(events: Iterable[Event]) -> GenerationEnd:
    try:
        for event in events:
            if isinstance(event, TextDelta):
                _put(event.text)
            elif isinstance(event, GenerationEnd):
                end = event
        _put("" if end.message.content.endswith("\n") else "\n")
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes again as it ends
        sys.exit(_BROKEN_PIPE)
    return end


def _put(text: str) -> None:
    sys.stdout.buffer.write(for_pipe(text).encode(errors="backslashreplace"))
    sys.stdout.buffer.flush()
