import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import pytest

from support.hub import COMMIT
from support.servers import Server, static_host, tabmind
from tabmind.errors import TabmindError
from tabmind_export.folder import read_manifest, sha256_of
from tabmind_server.models import download, retrying
from tabmind_server.models.origins import HubOrigin, UrlOrigin

SHARD = "onnx/model_q4f16.onnx_data"


@pytest.fixture
def repo(hub, tiny):
    return shutil.copytree(tiny, hub.folder / "maker/small")


@pytest.fixture
def waits(monkeypatch):
    asked = []
    monkeypatch.setattr(retrying, "time", SimpleNamespace(sleep=asked.append, time=time.time))
    return asked


@pytest.fixture
def fetch(hub, repo, tmp_path, waits):
    file, target = read_manifest(repo).file(SHARD), tmp_path / "shard"

    def run(sha256=file.sha256):
        origin = UrlOrigin(f"{hub.url}/maker/small/resolve/main")
        download.download(origin, SHARD, file.size, sha256, target, lambda done: None)
        return target.read_bytes()

    return run


@pytest.mark.parametrize(
    "faults", [["cut", "cut"], [503, 429], ["cut", "ignored range"], ["cut", "earlier range"]], ids=str
)
def test_a_download_survives_passing_faults(hub, repo, fetch, faults):
    hub.faults += faults
    assert fetch() == (repo / SHARD).read_bytes()
    if faults[0] == "cut":
        assert hub.ranges()[1] == (repo / SHARD).stat().st_size // 2


def test_a_stalled_download_resumes(hub, repo, fetch, monkeypatch):
    monkeypatch.setattr(UrlOrigin, "client", lambda self: httpx.Client(follow_redirects=True, timeout=1))
    hub.faults.append("pause")
    assert fetch() == (repo / SHARD).read_bytes()
    assert hub.sent == (repo / SHARD).stat().st_size


@pytest.mark.parametrize(
    ("faults", "message"),
    [
        (["flipped byte"], "SHA-256"),
        (["login page"], "login page"),
        ([500] * 7, "500"),
        (["one byte"] * 7, "Could not reach"),
        ([(429, {"Retry-After": 86_400})], "429"),
    ],
)
def test_a_bad_download_ends_and_is_never_taken_for_whole(hub, repo, fetch, faults, message):
    hub.faults += faults
    with pytest.raises(TabmindError, match=message):
        fetch()
    assert fetch() == (repo / SHARD).read_bytes()


def test_retries_back_off_and_wait_as_long_as_the_server_asks(hub, fetch, waits):
    window = {"RateLimit": '"resolvers";r=0;t=90'}
    hub.faults += [500, (500, window), (429, window), (503, {"Retry-After": 30})]
    hub.faults.append((503, {"Retry-After": formatdate(time.time() + 200, usegmt=True)}))
    fetch()
    assert waits == [0.5, 1, 90, 30, pytest.approx(200, abs=30)]


def test_looking_a_file_up_waits_out_the_hubs_rate_limit(hub, repo, waits, monkeypatch):
    monkeypatch.setattr(HubOrigin, "url", lambda self, path: f"{hub.url}/maker/small/resolve/main/{path}")
    hub.lookup_faults.append((429, {"RateLimit": '"resolvers";r=0;t=42'}))
    assert HubOrigin("maker/small", None).stat(SHARD).sha256 == sha256_of(repo / SHARD)
    assert waits == [42]


def test_two_versions_of_a_file_with_no_hash_are_never_spliced(hub, repo, fetch):
    hub.faults += ["cut", 404]
    with pytest.raises(TabmindError):
        fetch(None)
    (repo / SHARD).write_bytes((repo / SHARD).read_bytes()[::-1])
    assert fetch(None) == (repo / SHARD).read_bytes()


@pytest.mark.parametrize("size", [10, 400_000, 900_000])
def test_a_file_that_changed_upstream_is_refused_by_its_size(hub, repo, fetch, size):
    hub.faults += ["cut", 404]
    with pytest.raises(TabmindError):
        fetch()
    (repo / SHARD).write_bytes(bytes(size))
    with pytest.raises(TabmindError, match="has changed there"):
        fetch()


def test_a_killed_server_resumes_where_it_was(hub, repo, home):
    hub.faults.append("pause")
    path, content = f"models/small/{SHARD}", (repo / SHARD).read_bytes()
    with Server("--model", "maker/small", home=home, env=hub.env) as server:
        server.finish("small", "q4f16")
        with server.http.stream("GET", path) as response:
            next(response.iter_bytes(len(content) // 2))
            server.process.kill()
    with Server("--model", "maker/small", home=home, env=hub.env) as server:
        assert server.http.get(path).content == content
    assert hub.ranges() == [0, len(content) // 2]


def test_only_a_damaged_copy_is_fetched_again(hub, repo, home):
    hub.faults.append("flipped byte")
    assert tabmind("pull", "maker/small", env=hub.env).returncode == 0
    path, content = f"models/small/{SHARD}", (repo / SHARD).read_bytes()
    [copy] = home.glob(f"models/small/*/mirror/{SHARD}")
    hub.requests.clear()
    with Server("--model", "maker/small", home=home, env=hub.env) as server:
        copy.write_bytes(content)
        assert server.http.get(path).content == content and hub.requests == []
        copy.write_bytes(content[::-1])
        assert server.http.get(path).content == content
        copy.write_bytes(content[::-1])
        os.utime(copy, (0, 0))  # as when the disk itself is at fault
        assert server.http.get(path, headers={"Tabmind-Recheck": "1"}).content == content
    assert {path for _, _, _, path, _ in hub.requests} == {SHARD}


def test_two_clients_share_one_download_and_get_bytes_before_it_ends(hub, repo, home):
    hub.faults.append("pause")
    path = f"models/small/{SHARD}"
    with Server("--model", "maker/small", home=home, env=hub.env) as server, ThreadPoolExecutor() as pool:
        assert server.finish("small", "q4f16") == {"state": "done"}
        with server.http.stream("GET", path) as first:
            chunks = first.iter_bytes()
            early = next(chunks)
            second = pool.submit(server.http.get, path, headers={"Range": "bytes=5-"})
            hub.resume.set()
            assert early + b"".join(chunks) == (repo / SHARD).read_bytes()
        assert second.result().content == (repo / SHARD).read_bytes()[5:]
    assert len(hub.shard_downloads()) == 1


def test_a_damaged_file_never_reaches_a_client_whole(hub, repo, home):
    hub.faults.append("flipped byte")
    with Server("--model", "maker/small", home=home, env=hub.env) as server:
        server.finish("small", "q4f16")
        with pytest.raises(httpx.HTTPError):
            server.http.get(f"models/small/{SHARD}").raise_for_status()
        assert server.http.get(f"models/small/{SHARD}").content == (repo / SHARD).read_bytes()


def test_a_gated_model_takes_the_users_token_to_the_hub_alone(hub, repo, home):
    hub.token = "hf_secret"
    refused = tabmind("pull", "maker/small", env=hub.env)
    assert refused.returncode == 1 and "HF_TOKEN" in refused.stderr
    with Server("--model", "maker/small", home=home, env=hub.env | {"HF_TOKEN": hub.token}) as server:
        server.finish("small", "q4f16")
        answers = [
            server.http.get(path) for path in ("models.json", "models/small/manifest.json", f"models/small/{SHARD}")
        ]
    assert all(answer.is_success and hub.token not in f"{answer.headers.raw}{answer.content}" for answer in answers)
    assert [headers["Authorization"] for headers in hub.shard_downloads()] == [None]


def test_pull_list_serve_without_the_hub_and_remove(hub, repo, home):
    (home / "tabmind.toml").write_text('[models.small]\nsource = "maker/small"', encoding="utf-8")
    assert tabmind("pull", "small", env=hub.env).returncode == 0
    assert {revision for _, _, revision, path, _ in hub.requests if path == SHARD} == {COMMIT}
    hub.requests.clear()
    listed = {line.split()[0]: line for line in tabmind("models", env=hub.env).stdout.splitlines()}
    assert "ready" in listed["small"] and "(default)" in listed["MiniCPM5-2B"] and "to export" in listed["Qwen3-0.6B"]
    with Server(home=home, env=hub.env) as server:
        assert server.http.get(f"models/small/{SHARD}").content == (repo / SHARD).read_bytes()
    assert hub.requests == []
    assert "freed" in tabmind("remove", "small").stdout
    assert list((home / "models").iterdir()) == []


def test_a_model_at_a_url_is_pinned_and_prepared_before_serving(tiny, home):
    with static_host(tiny.parent) as url:
        table = f'[models.small]\nsource = "{url}tiny"\nprepare = "blocking"\nsha256 = "%s"'
        (home / "tabmind.toml").write_text(table % ("0" * 64), encoding="utf-8")
        assert "SHA-256" in tabmind("pull", "small").stderr
        (home / "tabmind.toml").write_text(table % sha256_of(tiny / "manifest.json"), encoding="utf-8")
        server = Server(home=home)
    with server:
        assert server.http.get(f"models/small/{SHARD}").content == (tiny / SHARD).read_bytes()


@pytest.mark.parametrize(("model", "advice"), [("maker/absent", "may not exist"), ("./absent", "Give a folder")])
def test_a_missing_model_is_an_error_with_advice(hub, home, model, advice):
    done = tabmind("serve", "--port", "0", "--model", model, env=hub.env)
    assert done.returncode == 1 and advice in done.stderr and "Traceback" not in done.stderr
