"""Exporting by hub id, from a stand-in hub on the loopback address."""

import hashlib
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from huggingface_hub import constants, file_download

from tabmind.errors import TabmindError
from tabmind_export.folder import read_manifest
from tabmind_export.source.pipeline import export_model

COMMIT = "c0ffee" * 6 + "0123"
REFUSALS = {"gated": (403, "GatedRepo"), "absent": (404, "RepoNotFound")}


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        _, _, name, _, revision, file = self.path.split("/")
        self.server.asked.append(file)
        path = self.server.folder / file
        if name in REFUSALS:
            status, code = REFUSALS[name]
        elif revision not in ("main", COMMIT):
            status, code = 404, "RevisionNotFound"
        else:
            status, code = (200, "") if path.exists() else (404, "EntryNotFound")
        body = path.read_bytes() if status == 200 else b""
        self.send_response(status)
        self.send_header("X-Error-Code", code)
        self.send_header("X-Repo-Commit", COMMIT)
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return body

    def do_GET(self):
        body = self.do_HEAD()
        self.wfile.write(body[: len(body) // 2])
        if self.path.endswith(".safetensors"):
            time.sleep(1)
        self.wfile.write(body[len(body) // 2 :])


@pytest.fixture
def hub(source, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.folder, server.asked = source, []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        for module in (constants, file_download):
            monkeypatch.setattr(module, "HUGGINGFACE_CO_URL_TEMPLATE", url)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "DOWNLOAD_CHUNK_SIZE", 2**16)
        yield server
        server.shutdown()


def test_a_hub_model_is_pinned_to_its_commit_and_reports_bytes_as_they_come(hub, source, tmp_path):
    reports = []
    export_model("owner/tiny", tmp_path / "out", fast=True, report=reports.append)
    manifest = read_manifest(tmp_path / "out")
    assert (manifest.source, manifest.revision) == ("owner/tiny", COMMIT)
    size = (source / "model.safetensors").stat().st_size
    done = [report.done for report in reports if (report.unit, report.total) == ("bytes", size)]
    assert done[-1] == size
    assert any(0 < count < size for count in done)


@pytest.mark.parametrize(
    ("file", "change", "expected"),
    [
        ("config.json", {"rope_scaling": {"rope_type": "yarn"}}, "yarn"),
        ("tokenizer_config.json", {"chat_template": ...}, "no chat template"),
    ],
)
def test_a_model_is_refused_before_its_weights_are_asked_for(hub, source, tmp_path, edit_json, file, change, expected):
    edit_json(source / file, **change)
    with pytest.raises(TabmindError, match=expected):
        export_model("owner/tiny", tmp_path / "out")
    assert file in hub.asked
    assert "model.safetensors" not in hub.asked


@pytest.mark.parametrize(
    ("model", "revision", "expected"),
    [
        ("owner/gated", None, "Accept its terms"),
        ("owner/absent", None, "Check its name"),
        ("owner/tiny", "v9", "revision"),
    ],
)
def test_the_hubs_refusal_is_explained(hub, tmp_path, model, revision, expected):
    with pytest.raises(TabmindError, match=expected):
        export_model(model, tmp_path / "out", revision=revision)
