import gc
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from published import write_published
from support.reference import backend_of, run
from tabmind_export.progress import ignore
from tabmind_server.models.entries import Entry
from tabmind_server.models.store import StoredModel
from tabmind_server.native import devices, loading
from tabmind_server.native.backend import NativeBackend
from tabmind_server.native.devices import Device

pytestmark = pytest.mark.usefixtures("home")
TOKENS = np.random.default_rng(0).integers(3, 500, 641).tolist()  # past the cache's first size


def opened(folder, threads=1, **entry):
    stored = StoredModel(folder.name, Entry(source=str(folder), **entry))
    return loading.open_chat(stored, ignore, threads=threads).cache.backend


def in_chunks(backend, sizes):
    position = 0
    for size in sizes:
        logits = run(backend.forward(TOKENS[position : position + size], position))
        position += size
    assert position == len(TOKENS)
    return logits


@pytest.mark.parametrize("sizes", [[640, 1], [1, 1, 1, 638], [129, 257, 5, 249, 1], [500, *[1] * 20, 121]])
def test_logits_are_the_same_to_the_bit_however_the_text_is_cut(tiny, sizes):
    whole = in_chunks(opened(tiny), [len(TOKENS)])
    assert np.array_equal(in_chunks(opened(tiny, threads=2), sizes), whole)


def test_going_back_forgets_what_came_after(tiny):
    backend = opened(tiny)
    before = backend.run(TOKENS[:20], 0)
    backend.run(TOKENS[100:], 10)
    assert np.array_equal(backend.run(TOKENS[10:20], 10), before)


@pytest.mark.parametrize("count", [1, 2, 32])
def test_rows_are_the_logits_of_single_steps(tiny, count):
    backend = opened(tiny)
    backend.run(TOKENS[:9], 0)
    rows = run(backend.forward_rows(TOKENS[9 : 9 + count], 9))
    steps = [run(backend.forward([TOKENS[at]], at)) for at in range(9, 9 + count)]
    np.testing.assert_allclose(rows, steps, atol=1e-4)


def test_integer_products_stay_close_to_the_float_graph(agent_model):
    tuned, plain = (np.array(b.run(TOKENS[:64], 0, 32)) for b in (opened(agent_model), backend_of(agent_model)))
    assert 0 < np.abs(tuned - plain).mean() < 0.03 * plain.std()


@pytest.mark.parametrize(("kind", "rows"), [("like-minicpm", 32), ("unadoptable", 1)])
def test_published_graphs_run_and_go_back(tmp_path, kind, rows):
    backend = opened(write_published(tmp_path / kind, kind))
    whole = backend.run(TOKENS[:40], 0)
    backend.run(TOKENS[100:120], 30)
    backend.run(TOKENS[30:39], 30)
    assert np.array_equal(backend.run(TOKENS[39:40], 39), whole) and backend.max_rows == rows


def test_the_cache_grows_with_the_text_and_not_with_the_context(tiny):
    backend = opened(tiny)
    rooms = []
    for length in (10, len(TOKENS)):
        backend.run(TOKENS[:length], 0)
        rooms += {buffer.shape()[2] for buffer in backend._cache._buffers.values()}
    assert (rooms, backend.capacity) == ([512, 1024], 4096)


def test_a_long_context_is_capped_unless_it_is_asked_for(tiny, monkeypatch):
    monkeypatch.setattr(loading, "DEFAULT_CONTEXT", 1000)
    assert [opened(tiny, context=asked).capacity for asked in (None, 2000, 10**6)] == [1000, 2000, 4096]


def test_instances_share_their_weights_but_not_their_caches(tiny):
    backends = [opened(tiny) for _ in range(3)]
    assert backends[0].session is backends[2].session

    def steps(index):
        return [backends[index].run([TOKENS[at + index]], at)[0] for at in range(50)]

    alone = list(map(steps, range(3)))
    with ThreadPoolExecutor(3) as pool:
        assert np.array_equal(list(pool.map(steps, range(3))), alone)


def test_the_weights_go_with_the_last_instance(tiny):
    session = weakref.ref(opened(tiny).session)
    gc.collect()
    assert session() is None


def with_gpu(monkeypatch, device):
    monkeypatch.setattr(loading, "installed_gpus", lambda: [device])


def test_a_provider_that_gives_the_known_answers_is_used_in_runs_that_it_can_take(tiny, monkeypatch):
    narrow = Device(threads=1, concurrent=False, most_tokens=31)
    with_gpu(monkeypatch, narrow)
    backend = opened(tiny)
    assert (backend.device, backend.max_rows) == (narrow, 31)
    np.testing.assert_allclose(backend.run(TOKENS[:70], 0, 31), backend_of(tiny).run(TOKENS[:70], 0, 31), atol=0.2)
    assert opened(tiny, device="cpu").device.integer_products


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_does_not_start_gives_way_to_the_cpu(tiny, monkeypatch, caplog, capfd):
    with_gpu(monkeypatch, Device("DmlExecutionProvider", "dml"))
    assert opened(tiny).device.name == "CPU"
    assert "does not run on Dml, so the CPU is used" in caplog.text
    assert capfd.readouterr().out == ""


def test_a_provider_that_gives_wrong_answers_gives_way_to_the_cpu(tiny, monkeypatch, caplog):
    faulty, forward = Device(threads=3), NativeBackend.forward

    async def shifted(self, tokens, position):
        return np.roll(await forward(self, tokens, position), self.device == faulty)

    with_gpu(monkeypatch, faulty)
    monkeypatch.setattr(NativeBackend, "forward", shifted)
    assert opened(tiny).device != faulty
    assert "wrong answers" in caplog.text


@pytest.mark.parametrize(("quota", "limited"), [("50000 100000", True), ("max 100000", False)])
def test_threads_keep_to_a_containers_quota(tmp_path, monkeypatch, quota, limited):
    monkeypatch.setattr(devices, "_CONTAINER_QUOTA", tmp_path / "cpu.max")
    unlimited = devices.usable_cores()
    (tmp_path / "cpu.max").write_text(quota)
    assert devices.usable_cores() == (1 if limited else unlimited)


def test_telemetry_is_off_by_the_time_onnxruntime_is_imported():
    watch = "lambda event, what: event == 'import' and what[0] == 'onnxruntime' and print(os.getenv(NAME))"
    code = f"import os, sys; NAME = 'ORT_DISABLE_TELEMETRY'; os.environ.pop(NAME, 0); sys.addaudithook({watch})"
    done = subprocess.run([sys.executable, "-c", f"{code}; import tabmind_server.native.devices"], capture_output=True)
    assert done.stdout.split() == [b"1"]
