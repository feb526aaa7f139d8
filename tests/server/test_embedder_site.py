"""The embedding model in a static site."""

import pytest

from tabmind.documents.embedding import MANIFEST, NAME
from tabmind.errors import TabmindError
from tabmind.manifest import Manifest
from tabmind_export.folder import sha256_of
from tabmind_export.progress import ignore
from tabmind_server.models.embedder import StoredEmbedder
from tabmind_server.site.static import WeightHosting, build_site


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setattr("tabmind_server.site.static.build_assets", lambda report: {})

    def run():
        build_site(tmp_path / "site", [], [], WeightHosting(), ignore, python_packages=False)
        return tmp_path / "site"

    return run


def test_a_site_holds_the_embedding_model(build):
    folder = build() / "models" / NAME
    assert Manifest.from_json((folder / "manifest.json").read_bytes()) == MANIFEST
    assert [sha256_of(folder / file.path) for file in MANIFEST.files] == [file.sha256 for file in MANIFEST.files]


def test_a_site_is_built_without_it_if_the_hub_fails_and_the_user_is_told(build, monkeypatch, caplog):
    def refuse(self, report):
        raise TabmindError("The hub is away.")

    monkeypatch.setattr(StoredEmbedder, "fetch_all", refuse)
    assert [path.name for path in build().iterdir()] == ["models.json"]
    assert "keywords only" in caplog.text
    assert "The hub is away." in caplog.text
