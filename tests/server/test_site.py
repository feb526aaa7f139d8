import io
import json
import zipfile
from dataclasses import replace

import pytest

from support.servers import ROOT, static_host
from tabmind.errors import TabmindError
from tabmind_export.progress import ignore
from tabmind_server.site import npm, python
from tabmind_server.site.assets import build_assets


def own_python(assets):
    [archive] = [content for path, content in assets.items() if path.endswith("tabmind.zip")]
    return zipfile.ZipFile(io.BytesIO(archive)).namelist()


def test_the_pages_python_is_precompiled():
    if python.find_compiler(ignore) is None:
        pytest.skip("no Python 3.14 can be had")
    assert "tabmind/chat.pyc" in own_python(build_assets(ignore))


def test_without_python_314_the_build_says_so_and_ships_sources(monkeypatch, caplog):
    monkeypatch.setattr(python, "find_compiler", lambda report: None)
    assert "tabmind/chat.py" in own_python(build_assets(ignore))
    assert "uncompiled" in caplog.text


def test_a_package_that_differs_from_its_pin_is_refused(tmp_path, monkeypatch):
    package = replace(npm.read_pins(npm.PINS)[0], name="thing", version="1.0.0")
    (tmp_path / "thing/-").mkdir(parents=True)
    (tmp_path / "thing/-/thing-1.0.0.tgz").write_bytes(b"something else")
    with static_host(tmp_path) as url:
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", url)
        with pytest.raises(TabmindError, match="pinned hash"):
            npm.fetch(package, ignore)


def test_types_are_checked_against_the_versions_that_ship():
    locked = json.loads((ROOT / "package-lock.json").read_bytes())["packages"]
    for package in [*npm.read_pins(npm.PINS), *npm.read_pins(ROOT / "tests/support/packages.toml")]:
        assert locked[f"node_modules/{package.name}"]["integrity"] == package.integrity
