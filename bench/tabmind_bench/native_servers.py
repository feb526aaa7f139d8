"""`tabmind serve` and llama.cpp's server, each in a process of its own, behind one client."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from tabmind.errors import TabmindError
from tabmind_export.progress import Report
from tabmind_server.environments import install_from_conda_forge
from tabmind_server.home import home
from tabmind_server.http.guard import HOST
from tabmind_server.models.store import StoredModel
from tabmind_server.serving import listen
from tabmind_server.subprocesses import kill_tree, module_command

CONTEXT = 4096
_PATIENCE_SECONDS = 1800


@dataclass(frozen=True)
class Answer:
    text: str
    tokens: int
    first_token_ms: float
    later_ms: float


class Server:
    def __init__(self, http: httpx.Client, log: Path) -> None:
        self.http, self._log = http, log

    def log(self) -> str:
        return self._log.read_text(encoding="utf-8", errors="replace")

    def ask(self, turns: Sequence[str], tokens: int, **more: Any) -> Answer:
        """The greedy reply to these turns of the user and the model, timed as a client sees it."""
        messages = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(turns)]
        body = {"messages": messages, "max_tokens": tokens, "temperature": 0, "cache_prompt": True, **more}
        body |= {"stream": True, "stream_options": {"include_usage": True}}
        body |= {"chat_template_kwargs": {"enable_thinking": False}}
        text, times, started = "", [], time.perf_counter()
        with self.http.stream("POST", "/v1/chat/completions", json=body) as response:
            if response.is_error:
                raise TabmindError(f"A server refused the benchmark's request: {response.read().decode()}")
            for line in response.iter_lines():
                if line.startswith("data: {"):
                    chunk = json.loads(line.removeprefix("data: "))
                    if "error" in chunk:
                        raise TabmindError(f"A server failed in the benchmark: {chunk['error']}")
                    for choice in chunk["choices"]:
                        if choice["delta"].get("content") or choice.get("finish_reason"):
                            text += choice["delta"].get("content") or ""
                            times.append(1000 * (time.perf_counter() - started))
        return Answer(text, chunk["usage"]["completion_tokens"], times[0], times[-1] - times[0])


@contextmanager
def _running(command: Sequence[str | Path]) -> Iterator[Server]:
    with listen(0) as free:
        port = free.getsockname()[1]
    # Settings meant for the user's own servers would change what is measured.
    env = {name: value for name, value in os.environ.items() if not name.startswith(("LLAMA_", "TABMIND_API_KEY"))}
    with (
        tempfile.TemporaryDirectory() as folder,
        (Path(folder) / "log").open("wb") as log,
        httpx.Client(base_url=f"http://{HOST}:{port}", timeout=_PATIENCE_SECONDS, trust_env=False) as http,
        subprocess.Popen([*command, "--port", str(port)], stdout=log, stderr=log, env=env) as process,
    ):
        server = Server(http, Path(log.name))
        try:
            while not _is_healthy(http):
                if process.poll() is not None:
                    raise TabmindError(f"{command[0]} ended as it started:\n{server.log()[-1000:]}")
                time.sleep(0.2)
            yield server
        finally:
            kill_tree(process.pid)


def _is_healthy(http: httpx.Client) -> bool:
    with suppress(httpx.TransportError):
        return http.get("/health").is_success
    return False


@contextmanager
def tabmind_server(model: StoredModel, threads: int) -> Iterator[Server]:
    settings = model.entry.model_dump(include={"source", "revision"}, exclude_none=True)
    settings |= {"threads": threads, "context": CONTEXT, "device": "cpu", "sampling.repetition_penalty": 1}
    settings |= {f"sha256.{json.dumps(path)}": value for path, value in model.entry.sha256.items()}
    lines = [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in settings.items()]
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "tabmind.toml"
        config.write_text("\n".join([f'[models."{model.name}"]', *lines]), encoding="utf-8")
        with _running(module_command("tabmind_server", "serve", "--config", config, "--model", model.name)) as server:
            yield server


@contextmanager
def llama_server(weights: Path, threads: int, report: Report) -> Iterator[Server]:
    settings = {"--host": HOST, "--threads": threads, "--ctx-size": CONTEXT, "--parallel": 1, "--device": "none"}
    arguments = [str(part) for pair in settings.items() for part in pair]
    with _running([_llama_program(report), "--model", weights, "--offline", *arguments]) as server:
        yield server


def describe_llama(server: Server) -> dict[str, Any]:
    """Builds differ severalfold by the processor features that they were compiled for."""
    features = re.findall(r"(\w+) = 1 \|", server.log().partition("CPU : ")[2].partition("\n")[0])
    return {"peer": f"llama.cpp {server.http.get('/props').json()['build_info']}", "peer_cpu_features": features}


def _llama_program(report: Report) -> str:
    prefix = home() / "environments" / "llama.cpp"
    programs = prefix / ("Library/bin" if sys.platform == "win32" else "bin")
    if found := shutil.which("llama-server") or shutil.which("llama-server", path=programs):
        return found
    install_from_conda_forge("llama.cpp", prefix, report)
    return str(programs / "llama-server")
