"""A fixed four-step task. The benchmark's model can't call tools, so all engines are made to give the same replies."""

import json
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from tabmind.errors import TabmindError
from tabmind.prompt.template import ChatTemplate
from tabmind.tools.toolbox import built_in_definitions
from tabmind_bench.contenders import Peer, Tabmind, Transformers
from tabmind_bench.hosting import PAGES
from tabmind_bench.measures import Race
from tabmind_export.folder import describe, write_manifest
from tabmind_export.progress import Progress
from tabmind_server.models.entries import Entry
from tabmind_server.models.store import StoredModel
from tabmind_server.site.cache import cached_folder

_TEMPLATE = (PAGES / "tools.jinja").read_text(encoding="utf-8")
_SETTINGS = "[server]\nhost = 127.0.0.1\nport = 8080\nworkers = 4\n\n[log]\nlevel = info\nkeep_days = 30\n"
_FILES = {"app.ini": _SETTINGS, "notes.txt": "Ask before changing the host.\n"}
_QUESTION = "Move the server to port 9090."
_CALLS: tuple[tuple[str, dict[str, str]], ...] = (
    ("list", {}),
    ("read", {"path": "app.ini"}),
    ("edit", {"path": "app.ini", "old": "8080", "new": "9090"}),
)
_REPLIES = (
    *(f"<tool_call>\n{json.dumps({'name': name, 'arguments': values})}\n</tool_call>" for name, values in _CALLS),
    "The server now uses port 9090.",
)


def with_tool_template(model: StoredModel) -> StoredModel:
    manifest, name = model.require_manifest("q4f16"), "chat_template.jinja"

    def fill(folder: Path) -> None:
        shutil.copytree(model.root / "q4f16", folder, dirs_exist_ok=True)
        (folder / name).write_text(_TEMPLATE, encoding="utf-8", newline="")
        others = (file for file in manifest.files if file.path != name)
        write_manifest(folder, replace(manifest, files=(*others, describe(folder, name))))

    folder = cached_folder("tool-task", (manifest.to_json() + _TEMPLATE).encode(), fill)
    return StoredModel("tool-task", Entry(source=str(folder)))


def tool_task(race: Race, rounds: int) -> None:
    """The first run finds an empty cache. Later ones find the tools' definitions in it, as every later chat does."""
    ours, *peers = race.contenders
    assert isinstance(ours, Tabmind)
    ours.page.bring_to_front()
    ours.driver.start_model("tool-task")
    replies = [race.texts.reply_ids(text) for text in _REPLIES]
    for number in range(rounds + 1):
        race.report(Progress("Timing the tool task", number, rounds + 1))
        measure = "tool_task" if number else "tool_task_first_peer_cached"
        milliseconds, stored = _run_ours(ours, replies, number)
        race.note(measure, ours, milliseconds)
        for peer in peers:
            assert isinstance(peer, Peer)
            # As its pipeline does, Transformers.js reads the whole prompt at each step.
            keep_cache = not (number and isinstance(peer, Transformers))
            race.note(measure, peer, _run_peer(peer, _prompts(stored, race.texts.end), replies, keep_cache=keep_cache))


def _run_ours(ours: Tabmind, replies: list[list[int]], number: int) -> tuple[float, list[Any]]:
    driver = ours.driver
    ours.page.bring_to_front()
    driver.new_chat()
    driver.replace_files(_FILES)
    driver.change_settings(sampling={"temperature": 0}, tools=True)
    ours.force(replies)
    driver.submit(f"{number}. {_QUESTION}")  # numbered, so that no run finds its own turns cached
    tap = driver.ending()
    if driver.files() != _FILES | {"app.ini": _SETTINGS.replace("8080", "9090")}:
        raise TabmindError("The tool task did not make its edit, so its time would mean nothing.")
    return tap["ended"] - tap["asked"], driver.stored()


def _prompts(stored: list[Any], end: str) -> list[str]:
    """The peers are handed each step's prompt, with the tools' results, at no cost."""
    template = ChatTemplate(_TEMPLATE, {"eos_token": end})
    messages = [
        {"role": m["role"], "content": m["content"], "tool_calls": [{"function": call} for call in m["tool_calls"]]}
        for m in stored
    ]
    return [template.render(messages[: 2 * step + 1], tools=built_in_definitions()) for step in range(len(_REPLIES))]


def _run_peer(peer: Peer, prompts: list[str], replies: list[list[int]], *, keep_cache: bool) -> float:
    peer.page.bring_to_front()
    started = time.perf_counter()
    for step, (prompt, ids) in enumerate(zip(prompts, replies, strict=True)):
        cache = "none" if not keep_cache else "kept" if step else "new"
        text = peer.ask(len(ids), ids, prompt=prompt, cache=cache).text
        if text != _REPLIES[step]:
            raise TabmindError(f"{peer.name} did not give the tool task's reply, but: {text!r}")
    return 1000 * (time.perf_counter() - started)
