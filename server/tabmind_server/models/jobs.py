"""The server's long jobs, each a subprocess that pages can watch and cancel."""

import logging
import threading
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from filelock import FileLock, Timeout

from tabmind.errors import TabmindError
from tabmind_export.progress import Progress
from tabmind_server.models.prepare import Task, is_done, remove_leftovers
from tabmind_server.models.store import StoredModel
from tabmind_server.subprocesses import kill_tree, module_command, run_reporting

log = logging.getLogger(__name__)
_CANCELLED = "It was cancelled."


class Job:
    def __init__(self, model: StoredModel, task: Task) -> None:
        self._model, self._task = model, task
        self._progress = Progress("Preparing")
        self._error: str | None = None
        self._pid: int | None = None
        self._cancelled = False
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def status(self) -> dict[str, Any]:
        if self.running:
            return {"state": "running", "progress": asdict(self._progress)}
        return {"state": "failed", "error": self._error} if self._error else {"state": "done"}

    def cancel(self) -> None:
        self._cancelled = True
        if self._pid and self.running:
            kill_tree(self._pid)
        self._thread.join()

    def _run(self) -> None:
        model = self._model
        entry = model.entry.model_dump_json(include={"source", "revision", "sha256", "facts"})
        command = module_command("tabmind_server.models.prepare", model.name, entry, self._task)
        try:
            run_reporting(command, self._report, on_start=self._started)
        except (TabmindError, OSError) as error:
            self._error = _CANCELLED if self._cancelled else str(error)
            log.warning("%s: %s", model.name, self._error)
            for task in {"q4f16", self._task}:
                with suppress(Timeout), FileLock(model.root / f"{task}.lock", blocking=False):
                    remove_leftovers(model, task)

    def _started(self, pid: int) -> None:
        self._pid = pid
        if self._cancelled:
            raise TabmindError(_CANCELLED)

    def _report(self, progress: Progress) -> None:
        if progress.step != self._progress.step:
            log.info("%s: %s", self._model.name, progress.step)
        self._progress = progress


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[tuple[str, Task], Job] = {}
        self._starting = threading.Lock()

    def start(self, model: StoredModel, task: Task) -> None:
        with self._starting:
            job = self._jobs.get((model.name, task))
            if not (job and job.running) and not is_done(model, task):
                self._jobs[model.name, task] = Job(model, task)

    def status(self, model: StoredModel, task: Task) -> dict[str, Any]:
        if is_done(model, task):
            return {"state": "done"}
        job = self._jobs.get((model.name, task))
        if job is None:
            return {"state": "failed", "error": "The server was restarted. Load the model again."}
        # A job that waits for another one's export has nothing of its own to tell.
        first = next((other for (name, _), other in self._jobs.items() if name == model.name and other.running), job)
        status = job.status()
        return (
            status | {"progress": first.status().get("progress", status["progress"])}
            if "progress" in status
            else status
        )

    def cancel(self, model: StoredModel, task: Task) -> None:
        if job := self._jobs.get((model.name, task)):
            job.cancel()

    def cancel_all(self) -> None:
        for job in list(self._jobs.values()):
            job.cancel()
