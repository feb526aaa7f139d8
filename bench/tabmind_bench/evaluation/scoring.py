"""Gives each task to the model in a fresh chat and workspace. The model's code runs only in the page's sandbox."""

from collections.abc import Mapping, Sequence
from typing import Any

from tabmind.errors import TabmindError
from tabmind_bench.driver import Driver, open_app
from tabmind_bench.evaluation.tasks import Task
from tabmind_export.progress import Progress, Report
from tabmind_server.models.prepare import PULL, prepare
from tabmind_server.models.store import StoredModel

_MAX_TOKENS_A_STEP = 4096


def score(model: StoredModel, tasks: Sequence[Task], report: Report) -> dict[str, Any]:
    if not model.facts.calls_tools:
        raise TabmindError(f"{model.name} can't call tools, so it can do no task. Choose another with --model.")
    prepare(model, PULL, report)
    with open_app([model], report) as (driver, _):
        report(Progress("Loading the model"))
        backend = driver.start_model()
        driver.change_settings(sampling={"seed": 0, "max_tokens": _MAX_TOKENS_A_STEP})
        results: list[dict[str, Any]] = []
        for task in tasks:
            report(Progress("Running the tasks", len(results), len(tasks)))
            results.append(_attempt(driver, task))
    passed = sum(result["passed"] for result in results)
    return {"model": model.name, "backend": backend, "passed": passed, "total": len(results), "tasks": results}


def _attempt(driver: Driver, task: Task) -> dict[str, Any]:
    driver.new_chat()
    driver.replace_files(task.files)
    driver.submit(task.prompt)
    try:
        end = driver.ending()["end"]
    except TabmindError as error:
        return {"name": task.name, "passed": False, "fault": str(error)}
    reply = driver.stored()[-1]["content"]
    fault = task.fault(reply, driver.files()) if end["reason"] == "stop" else f"the run ended with {end['reason']}"
    return {"name": task.name, "passed": fault is None, "fault": fault, "reply": reply, "stats": end["stats"]}


def show(outcome: Mapping[str, Any]) -> None:
    for task in outcome["tasks"]:
        print(f"pass  {task['name']}" if task["passed"] else f"FAIL  {task['name']}: {task['fault']}")
    print(f"{outcome['model']} on {outcome['backend']} did {outcome['passed']} of {outcome['total']} tasks.")
