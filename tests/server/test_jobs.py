import json
import shutil
import time

import psutil
import pytest

from published import write_published
from support.servers import Server, tabmind


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return found


def test_a_first_use_export_shows_progress_and_can_be_cancelled(tiny_source, home):
    job = "api/models/tiny-source/q4f16"
    with Server("--model", tiny_source, home=home) as server:
        [offer] = server.http.get("models.json").json()["models"]
        assert offer["export"]["seconds"] > 0 and offer["version"] is None
        server.http.post(job)
        wait_for(lambda: server.http.get(job).json()["progress"]["total"])
        workers = psutil.Process(server.process.pid).children(recursive=True)
        assert "cancelled" in server.http.delete(job).json()["error"]
        assert len(workers) == 2
        wait_for(lambda: not any(worker.is_running() and worker.status() != psutil.STATUS_ZOMBIE for worker in workers))
        assert {path.name for path in home.glob("models/*/*/*")} <= {"facts.json", "q4f16.lock"}


def test_an_async_model_is_fetched_while_the_server_answers(hub, tiny, home):
    shutil.copytree(tiny, hub.folder / "maker/small")
    (home / "tabmind.toml").write_text('[models.small]\nsource = "maker/small"\nprepare = "async"', encoding="utf-8")
    hub.faults.append("pause")
    with Server(home=home, env=hub.env) as server:
        wait_for(hub.shard_downloads)
        assert server.http.get("api/models/small/pull").json()["state"] == "running"
        hub.resume.set()
        wait_for(lambda: server.http.get("api/models/small/pull").json()["state"] == "done")


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"]}, "gpt2"),
        ({"rope_scaling": {"rope_type": "yarn"}}, "yarn"),
    ],
)
def test_an_unsupported_model_is_refused_before_its_weights(hub, tiny_source, home, change, name):
    config = shutil.copytree(tiny_source, hub.folder / "maker/odd") / "config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | change), encoding="utf-8")
    done = tabmind("export", "maker/odd", "--out", home / "out", env=hub.env)
    assert done.returncode == 1 and name in done.stderr.lower()
    assert {path for _, _, _, path, _ in hub.requests} == {"config.json"}
    assert not (home / "out").exists()


def test_export_leaves_an_occupied_folder_alone(tiny_source, tiny):
    done = tabmind("export", tiny_source, "--out", tiny)
    assert done.returncode == 1 and "not an empty folder" in done.stderr


def test_known_answers_exist_for_a_graph_that_only_gpus_run(home):
    with Server("--model", write_published(home / "qwen3", "qwen3"), home=home) as server:
        assert server.finish("qwen3", "known-answers") == {"state": "done"}
        assert server.http.get("models/qwen3/known-answers.json").json()["answers"]
