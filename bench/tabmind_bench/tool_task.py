"""A fixed four-step task. The benchmark's model can't call tools, so both engines are made to give the same replies."""

import json
import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from tabmind.errors import TabmindError
from tabmind.tools.toolbox import built_in_definitions
from tabmind_bench.contenders import Peer, Tabmind
from tabmind_bench.hosting import PAGES
from tabmind_bench.measures import Samples
from tabmind_export.folder import describe, write_manifest
from tabmind_export.progress import Progress, Report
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


def tool_task(ours: Tabmind, peer: Peer, rounds: int, report: Report) -> dict[str, Samples]:
    """Our first run finds an empty cache. Later ones find the tools' definitions in it, as every later chat does."""
    ours.page.bring_to_front()
    ours.driver.start_model("tool-task")
    ours.page.workers[0].evaluate((PAGES / "script.js").read_text(encoding="utf-8"))
    replies = [peer.call("encodeReply", text) for text in _REPLIES]
    report(Progress("Timing the tool task", 0, rounds + 1))
    first, _ = _run_ours(ours, replies, 0)
    warm, plain, cached = [], [], []
    for number in range(1, rounds + 1):
        report(Progress("Timing the tool task", number, rounds + 1))
        milliseconds, messages = _run_ours(ours, replies, number)
        warm.append(milliseconds)
        plain.append(_run_peer(peer, messages, replies, keep_cache=False))
        cached.append(_run_peer(peer, messages, replies, keep_cache=True))
    return {
        "tool_task": (warm, plain),
        "tool_task_first": ([first], plain),
        "tool_task_first_peer_cached": ([first], cached),
    }


def _run_ours(ours: Tabmind, replies: list[list[int]], number: int) -> tuple[float, list[Any]]:
    driver = ours.driver
    ours.page.bring_to_front()
    driver.new_chat()
    driver.replace_files(_FILES)
    driver.change_settings(sampling={"temperature": 0}, tools=True)
    ours.page.workers[0].evaluate("replies => { script.replies = replies }", replies)
    driver.submit(f"{number}. {_QUESTION}")  # numbered, so that no run finds its own turns cached
    tap = driver.ending()
    if driver.files() != _FILES | {"app.ini": _SETTINGS.replace("8080", "9090")}:
        raise TabmindError("The tool task did not make its edit, so its time would mean nothing.")
    return tap["ended"] - tap["asked"], driver.stored()


def _run_peer(peer: Peer, stored: list[Any], replies: list[list[int]], *, keep_cache: bool) -> float:
    """The peer is handed the tools' results, at no cost."""
    peer.page.bring_to_front()
    tools = built_in_definitions()
    messages = [
        {"role": m["role"], "content": m["content"], "tool_calls": [{"function": call} for call in m["tool_calls"]]}
        for m in stored
    ]
    started = time.perf_counter()
    for step, ids in enumerate(replies):
        cache = "none" if not keep_cache else "kept" if step else "new"
        script = {"template": _TEMPLATE, "tools": tools, "ids": ids}
        question = {"messages": messages[: 2 * step + 1], "tokens": len(ids), "cache": cache, "script": script}
        if peer.call("ask", question)["text"] != _REPLIES[step]:
            raise TabmindError("The peer did not give the tool task's reply, so its time would mean nothing.")
    return 1000 * (time.perf_counter() - started)
