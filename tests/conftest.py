import os
import tempfile
from pathlib import Path

import platformdirs
import pytest
from hypothesis import settings

# Tools and browser packages are kept between runs, apart from the user's own home. Each test's models are its own.
TOOLS = platformdirs.user_cache_path("tabmind-tests")
os.environ["TABMIND_HOME"] = str(TOOLS)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def new_home(tmp_path_factory):
    def make():
        folder = Path(tempfile.mkdtemp(dir=tmp_path_factory.getbasetemp(), prefix="home"))
        for name in ("cache", "environments"):
            (TOOLS / name).mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(TOOLS / name, target_is_directory=True)
        return folder

    return make


@pytest.fixture
def home(new_home, monkeypatch):
    folder = new_home()
    monkeypatch.setenv("TABMIND_HOME", str(folder))
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_source(tmp_path_factory):
    from tiny_model import write_tiny_source

    return write_tiny_source(tmp_path_factory.mktemp("source") / "tiny-source")


@pytest.fixture(scope="session")
def tiny(tiny_source, tmp_path_factory):
    """A tiny random model, exported by the real command."""
    from support.servers import tabmind

    out = tmp_path_factory.mktemp("exported") / "tiny"
    done = tabmind("export", tiny_source, "--out", out, "--fast")
    assert done.returncode == 0, done.stderr
    assert "mean KL" in done.stdout
    return out


@pytest.fixture(scope="session")
def agent_model(tmp_path_factory):
    """A tiny trained model that thinks and calls tools."""
    from support.agent_model import write_agent_source
    from support.servers import tabmind

    folder = tmp_path_factory.mktemp("agent")
    done = tabmind("export", write_agent_source(folder / "source"), "--out", folder / "agent", "--fast")
    assert done.returncode == 0, done.stderr
    return folder / "agent"


@pytest.fixture
def hub(tmp_path):
    from support.hub import StandInHub

    with StandInHub(tmp_path / "hub") as running:
        yield running
