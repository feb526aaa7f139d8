import csv
import datetime
import json
import re
import statistics
from pathlib import Path

import pytest

from tabmind_bench.evaluation.tasks import Task, load_tasks


def text(path):
    return Path(path).read_text(encoding="utf-8")


def save(path, content):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(content, encoding="utf-8")


def rows(path):
    return list(csv.DictReader(text(path).splitlines()))


@pytest.mark.parametrize("task", load_tasks(), ids=lambda task: task.name)
def test_a_task_fails_undone_and_passes_by_its_solution(task, tmp_path, monkeypatch, capsys):
    assert task.fault(task.prompt, task.files)
    monkeypatch.chdir(tmp_path)
    for path, content in task.files.items():
        save(path, content)
    helpers = {tool.__name__: tool for tool in (Path, datetime, json, re, rows, save, statistics, text)}
    exec(task.solution, helpers)
    files = {path.as_posix(): text(path) for path in Path().rglob("*") if path.is_file()}
    assert task.fault(capsys.readouterr().out, files) is None


@pytest.mark.parametrize(
    ("reply", "right"), [("It is **1,200**.", True), ("1200.00", True), ("1200.5", False), ("31200", False)]
)
def test_a_number_counts_only_as_itself(reply, right):
    assert (Task("t", "", answer="1200").fault(reply, {}) is None) == right


def test_harming_another_file_fails_a_task():
    assert "a.txt" in Task("t", "", files={"a.txt": "keep"}, answer="yes").fault("yes", {"a.txt": "lost"})
