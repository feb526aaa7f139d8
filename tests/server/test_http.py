import re

import pytest

from support.distribution import stand_in
from support.servers import Server, tabmind
from tabmind_export.folder import read_manifest
from tabmind_server.site.wheels import Distribution


@pytest.fixture(scope="module")
def server(tiny, new_home):
    with Server("--model", tiny, home=new_home()) as running:
        yield running


def test_the_page_is_isolated_and_always_checked(server):
    headers = server.http.get("/").headers
    assert headers["Cross-Origin-Opener-Policy"] == "same-origin"
    assert headers["Cross-Origin-Embedder-Policy"] == "require-corp"
    assert headers["Cache-Control"] == "no-cache"


def test_runtime_files_are_typed_compressed_and_immutable(server):
    app = re.search(r"app/\w+", server.http.get("/").text)[0]
    response = server.http.get(f"{app}/vendor/pyodide/pyodide.asm.wasm")
    assert response.content.startswith(b"\0asm")
    assert response.headers["Content-Type"] == "application/wasm"
    assert response.num_bytes_downloaded < len(response.content) / 2
    assert "immutable" in response.headers["Cache-Control"]
    assert (
        server.http.get(f"{app}/vendor/pyodide/pyodide.asm.mjs").headers["Content-Type"].startswith("text/javascript")
    )


def test_model_files_have_ranges_and_etags(server, tiny):
    manifest = read_manifest(tiny)
    shard = manifest.file(manifest.shards[0])
    part = server.http.get(f"models/tiny/{shard.path}", headers={"Range": "bytes=10-19"})
    assert (part.status_code, part.content) == (206, (tiny / shard.path).read_bytes()[10:20])
    assert part.headers["ETag"] == f'"{shard.sha256}"'
    assert (
        server.http.get(f"models/tiny/{shard.path}", headers={"If-None-Match": part.headers["ETag"]}).status_code == 304
    )


@pytest.mark.parametrize(
    "path", ["models/MiniCPM5-2B/manifest.json", "models/tiny/unlisted.txt", "models/tiny/%2e%2e/tiny/config.json"]
)
def test_only_the_given_models_listed_files_are_served(server, tiny, path):
    (tiny / "unlisted.txt").write_text("private", encoding="utf-8")
    assert server.http.get(path).status_code == 404
    (tiny / "unlisted.txt").unlink()


def test_the_listing_tells_no_local_path(server, tiny):
    listing = server.http.get("models.json")
    assert [model["name"] for model in listing.json()["models"]] == ["tiny"]
    assert str(tiny.parent) not in listing.text


def test_there_is_one_host_name(server):
    port = server.http.base_url.port
    assert server.http.get("/", headers={"Host": f"localhost:{port}"}).headers["Location"] == server.url
    assert server.http.get("/", headers={"Host": f"rebound.example:{port}"}).status_code == 421


@pytest.mark.parametrize("headers", [{"Origin": "https://other.example"}, {"Sec-Fetch-Site": "cross-site"}])
def test_other_sites_can_link_to_the_page_but_start_nothing(server, headers):
    assert server.http.post("api/models/tiny/cpu", headers=headers).status_code == 403
    assert server.http.get("models/tiny/config.json", headers=headers).status_code == 403
    assert server.http.get("/", headers=headers).status_code == 200


def test_a_busy_port_is_an_error_with_advice(server):
    done = tabmind("serve", "--port", server.http.base_url.port)
    assert done.returncode == 1
    assert re.search(r"in use.*--port", done.stderr) and "Traceback" not in done.stderr


def test_only_the_lock_files_wheels_are_mirrored_and_a_changed_one_is_refused(tiny, home, tmp_path):
    wheels = {wheel.name: wheel for wheel in Distribution().wheels().values()}
    with (
        stand_in(tmp_path) as (command, env),
        Server("--model", tiny, home=home, env=env, command=(*command, "serve")) as server,
    ):
        assert server.http.get(wheels["pandas"].path).content == (tmp_path / wheels["pandas"].file).read_bytes()
        (tmp_path / wheels["pandas"].file).unlink()
        assert server.http.get(wheels["pandas"].path).status_code == 200
        (tmp_path / wheels["matplotlib"].file).write_bytes(b"something else")
        refusal = server.http.get(wheels["matplotlib"].path)
        assert refusal.status_code == 424 and "pinned hash" in refusal.text
        assert server.http.get(f"packages/{wheels['pandas'].pyodide}/hashes.json").status_code == 404
