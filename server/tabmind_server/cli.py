"""The `tabmind` command. It imports little, so that `--help` answers at once."""

import argparse
import importlib
import logging
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

from tabmind.errors import TabmindError
from tabmind.manifest import PRECISIONS

DEFAULT_PORT = 28227
_ELSEWHERE = {
    "bench": ("tabmind_bench.command", "bench"),
    "chat": ("tabmind_server.chat.command", "chat"),
    "eval": ("tabmind_bench.command", "evaluate"),
}
_MODEL_HELP = "a catalogue name, a hub id, a URL or a folder"


def _port(text: str) -> int:
    if not text.isdecimal() or int(text) > 65535:
        raise argparse.ArgumentTypeError(f"{text} is not a number from 0 to 65535")
    return int(text)


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def _url(text: str) -> str:
    if not text.startswith(("https://", "http://")):
        raise argparse.ArgumentTypeError(f"{text} must start with https://")
    return text


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tabmind", description="A private assistant in your browser, on your own GPU."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *, configured: bool = True) -> argparse.ArgumentParser:
        added = commands.add_parser(name, help=summary, description=summary)
        if configured:
            added.add_argument("--config", type=Path, metavar="FILE", help="default: tabmind.toml, here or in the home")
        return added

    def repeatable(to: argparse.ArgumentParser, flag: str, summary: str, choices: Sequence[str] | None = None) -> None:
        to.add_argument(flag, action="extend", nargs="+", default=[], choices=choices, help=summary)

    serve = command("serve", "host the app, its models and the OpenAI-compatible API")
    serve.add_argument("--port", type=_port, default=DEFAULT_PORT, help="default: %(default)s")
    serve.add_argument("--host", metavar="ADDRESS", help="listen beyond this machine; the API then needs a key")
    serve.add_argument("--api-key", metavar="KEY", help="or set TABMIND_API_KEY, which other users can't see")
    serve.add_argument("--certificate", type=Path, metavar="FILE", help="serve HTTPS with this PEM certificate")
    serve.add_argument("--certificate-key", type=Path, metavar="FILE", help="its private key, if in another file")
    repeatable(serve, "--model", f"serve only these: {_MODEL_HELP}")

    chat = command("chat", "chat in the terminal, or answer one prompt")
    chat.add_argument("prompt", metavar="PROMPT", nargs="*", help="answer this and end; standard input is added to it")
    chat.add_argument("--model", help=f"{_MODEL_HELP} (default: the default model)")
    chat.add_argument("--system", metavar="TEXT", help="the system prompt")
    chat.add_argument("--schema", metavar="JSON|FILE", help="hold replies to this JSON schema")
    chat.add_argument("--no-thinking", dest="thinking", action="store_false", help="answer at once")
    chat.add_argument("--temperature", type=float, help="0 is greedy (default: the model's own)")
    chat.add_argument("--seed", type=int, help="for replies that can be repeated")
    chat.add_argument("--max-tokens", type=_positive, metavar="N", help="end a reply after this many tokens")
    chat.add_argument("--context", type=_positive, metavar="N", help="how many tokens the model sees")
    chat.add_argument("--threads", type=_positive, metavar="N", help="default: one for each core")

    build = command("build", "write the app as a static site")
    build.add_argument("--out", type=Path, required=True, metavar="DIR")
    repeatable(build, "--model", f"{_MODEL_HELP} (default: the default model)")
    repeatable(build, "--variant", "default: all, or q4f16 with --weights-from-hub alone", PRECISIONS)
    build.add_argument("--weights-url", type=_url, metavar="URL", help="write shards to DIR-weights, to be put at URL")
    build.add_argument("--weights-from-hub", action="store_true", help="let the page fetch shards from their source")
    build.add_argument("--python-packages", action="store_true", help="add pandas and matplotlib for the python tool")

    export = command("export", "export a model to q4f16 ONNX", configured=False)
    export.add_argument("model", metavar="MODEL", help="a hub id or a folder with safetensors")
    export.add_argument("--out", type=Path, required=True, metavar="DIR")
    export.add_argument("--revision", help="a branch, tag or commit on the hub")
    export.add_argument("--fast", action="store_true", help="round to nearest, without calibration")

    command("models", "list the models")
    pull = command("pull", "fetch or export models ahead of their use")
    pull.add_argument("model", metavar="MODEL", nargs="*", help=f"{_MODEL_HELP} (default: the default model)")
    repeatable(pull, "--variant", "derive these too", PRECISIONS)
    command("remove", "delete what this machine keeps of models").add_argument("model", metavar="MODEL", nargs="+")

    bench = command("bench", "measure Tabmind beside its peers in one browser")
    bench.add_argument("--json", action="store_true", help="print the report as JSON")
    bench.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="hub id or safetensors folder")
    bench.add_argument("--rounds", type=_positive, default=3, help="default: %(default)s")
    instead = bench.add_mutually_exclusive_group()
    instead.add_argument("--cpu", action="store_true", help="measure the CPU path beside wllama instead")
    instead.add_argument("--native", action="store_true", help="the API beside llama.cpp's server")
    instead.add_argument("--app", action="store_true", help="the chat app's own speed")
    bench.add_argument("--seed", type=_positive, help="draw the prompts of an earlier run again")
    long_measures = ("copy_decode", "followup", "long_context", "tool_task", "deep_shape")
    repeatable(bench, "--skip", "leave out these long measures", long_measures)

    evaluate = command("eval", "score a model on small file and data tasks")
    evaluate.add_argument("--json", action="store_true", help="print the report as JSON")
    evaluate.add_argument("--model", help=f"{_MODEL_HELP} (default: the default model)")
    evaluate.add_argument("--tasks", type=Path, metavar="FILE", help="your own tasks, in place of the built-in ones")
    repeatable(evaluate, "--only", "run only the tasks of these names")
    return parser


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("tabmind_server").setLevel(logging.INFO)
    # So that a terminated command tidies up as an interrupted one does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    module, function = _ELSEWHERE.get(options.command, ("tabmind_server.commands", options.command))
    try:
        getattr(importlib.import_module(module), function)(options)
    except (TabmindError, OSError) as error:
        sys.exit(f"tabmind: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
